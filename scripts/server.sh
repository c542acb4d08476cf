# shellcheck shell=bash
# Sourced by the other scripts: a private copy of the server, with cubeext installed in it.
# Nothing here touches the system's PostgreSQL files or clusters.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
export PG_CONFIG=${PG_CONFIG:-/usr/lib/postgresql/15/bin/pg_config}
environments=${XDG_CACHE_HOME:-~/.cache}/cubeext

# Installs whichever of these Debian packages are missing.
install_packages() {
	local missing=() sudo=()
	command -v dpkg-query >/dev/null || return 0
	for package; do
		dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
			missing+=("$package")
	done
	((${#missing[@]})) || return 0
	((EUID == 0)) || sudo=(sudo)
	"${sudo[@]}" apt-get update -qq
	"${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${missing[@]}"
}

install_build_packages() {
	install_packages gcc make postgresql-15 postgresql-server-dev-15 libzstd-dev libroaring-dev libkrb5-dev
}

# Makes $environments/NAME from conda-forge, unless it is there. Arguments: NAME, then the packages.
install_environment() {
	[[ -d $environments/$1 ]] || micromamba create -qy -p "$environments/$1" -c conda-forge "${@:2}"
}

# The server refuses to run as root.
as_server_user() {
	if ((EUID == 0)); then
		(cd "$stage" && setpriv --reuid=nobody --regid=nogroup --clear-groups env HOME="$stage" "$@")
	else
		(cd "$stage" && "$@")
	fi
}

clean_up() {
	if [[ -f $stage/data/postmaster.pid ]]; then
		as_server_user pg_ctl stop --silent -m immediate -D "$stage/data"
	fi
	rm -rf "$stage"
}

# PostgreSQL finds its files relative to its programs, so a copy of its tree is an installation.
stage_server() {
	make --silent -j "$(nproc)"
	stage=$(mktemp -d -t cubeext.XXXXXX)
	trap clean_up EXIT
	for part in --sharedir --pkglibdir; do
		mkdir -p "$stage$("$PG_CONFIG" $part)"
		cp -Rsn "$("$PG_CONFIG" $part)/." "$stage$("$PG_CONFIG" $part)"
	done
	bindir=$("$PG_CONFIG" --bindir)
	mkdir -p "$stage$bindir"
	cp -R "$bindir/." "$stage$bindir"
	make --silent install DESTDIR="$stage"
	cp -R test "$stage"
	((EUID != 0)) || chown -hR nobody "$stage"
	export PATH=$stage$bindir:$PATH
}

# Starts a cluster that only this user can reach. The arguments are lines for postgresql.conf.
start_cluster() {
	unset PGDATABASE PGSERVICE PGOPTIONS PGHOSTADDR
	export PGHOST=$stage PGPORT=5432 PGUSER=postgres
	as_server_user initdb -D "$stage/data" -U postgres --auth-local=trust --auth-host=scram-sha-256 \
		-E UTF8 --locale=C.UTF-8 --no-sync \
		>/dev/null
	printf '%s\n' "shared_preload_libraries = 'cubeext'" "listen_addresses = ''" \
		"unix_socket_directories = '$stage'" "$@" >>"$stage/data/postgresql.conf"
	as_server_user pg_ctl start --silent -D "$stage/data" -l "$stage/server.log"
}

# JDBC needs TCP, and so a password. Restarts the cluster on a free port of 127.0.0.1.
listen_on_tcp() {
	PGPASSWORD=$(head -c 18 /dev/urandom | base64)
	psql -Xq <<<"ALTER ROLE postgres PASSWORD '$PGPASSWORD'"
	PGPORT=$(perl -MIO::Socket::INET -e \
		'print IO::Socket::INET->new(LocalAddr => "127.0.0.1", Listen => 1)->sockport')
	export PGPASSWORD PGPORT
	as_server_user pg_ctl restart --silent -D "$stage/data" -l "$stage/server.log" -o "-h 127.0.0.1 -p $PGPORT"
}
