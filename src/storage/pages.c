/*
 * pages.c
 *	  A segment's pages as a string of bytes.
 *
 * Every page but the last is full. The payload follows the standard header and
 * ends at pd_lower, because WAL drops what lies above. Pages hold no
 * transaction IDs, and never change once their transaction has committed.
 *
 * Appenders take the relation's extension lock, which excludes even the other
 * workers of a parallel build, and then one buffer lock at a time. Whoever
 * fills a page logs it, so WAL is written while the others compute.
 */
#include "postgres.h"

#include "access/xloginsert.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/rel.h"

#include "storage/store.h"

#define PAYLOAD_START MAXALIGN(SizeOfPageHeaderData)
#define PAYLOAD_SIZE (BLCKSZ - PAYLOAD_START)
#define CACHE_LINE_BYTES 64
#define RECENT_PAGES 8

/* Where a page was last seen. It is not pinned. */
typedef struct RecentPage
{
	BlockNumber number;
	Buffer buffer;
} RecentPage;

typedef struct PageStore
{
	Store store;
	RecentPage recent[RECENT_PAGES]; /* by the low bits of the number */
} PageStore;

static Buffer
read_page(Store *store, BlockNumber page)
{
	ErrorContextCallback callback = {error_context_stack, store_explain_damage, store};

	error_context_stack = &callback;

	Buffer buffer = ReadBuffer(store->relation, page);

	error_context_stack = callback.previous;
	return buffer;
}

/* Invalid if it has not been seen lately. */
static Buffer
recent_buffer(const PageStore *pages, BlockNumber page)
{
	const RecentPage *recent = &pages->recent[page % RECENT_PAGES];

	return recent->number == page ? recent->buffer : InvalidBuffer;
}

/* A block's chunks are read one at a time, and mostly share a page. */
static Buffer
pin_page(PageStore *pages, BlockNumber page)
{
	Buffer buffer = recent_buffer(pages, page);

	if (buffer == InvalidBuffer ||
		!ReadRecentBuffer(RelationGetLocator(pages->store.relation), MAIN_FORKNUM, page, buffer))
		buffer = read_page(&pages->store, page);
	pages->recent[page % RECENT_PAGES] = (RecentPage){page, buffer};
	return buffer;
}

/* GCC drops any call of a function that only prefetches. */
static pg_attribute_always_inline void
prefetch_payload(Buffer buffer, Size offset, Size length)
{
	const char *page = BufferGetPage(buffer);

	__builtin_prefetch(page);
	for (Size line = 0; line < length; line += CACHE_LINE_BYTES)
		__builtin_prefetch(page + PAYLOAD_START + offset + line);
}

static Size
payload_size(Store *store, Page page)
{
	Size lower = ((PageHeader) page)->pd_lower;

	store_check(store, lower >= PAYLOAD_START && lower <= BLCKSZ, "A page has a bad header.");
	return lower - PAYLOAD_START;
}

uint64
pages_size(Store *store)
{
	BlockNumber npages = RelationGetNumberOfBlocks(store->relation);

	if (npages == 0)
		return 0;

	Buffer buffer = read_page(store, npages - 1);

	LockBuffer(buffer, BUFFER_LOCK_SHARE);

	uint64 size = (uint64) (npages - 1) * PAYLOAD_SIZE + payload_size(store, BufferGetPage(buffer));

	UnlockReleaseBuffer(buffer);
	return size;
}

static void
log_pages(Store *store, BlockNumber first, BlockNumber end)
{
	if (RelationNeedsWAL(store->relation))
		log_newpage_range(store->relation, MAIN_FORKNUM, first, end, true);
}

static uint64
append_to_pages(Store *store, const char *data, Size size)
{
	LockRelationForExtension(store->relation, ExclusiveLock);

	uint64 start = pages_size(store);

	for (uint64 address = start; address < start + size;)
	{
		Size offset = address % PAYLOAD_SIZE;
		Size length = Min(start + size - address, PAYLOAD_SIZE - offset);
		Buffer buffer = read_page(store, offset == 0 ? P_NEW : address / PAYLOAD_SIZE);
		Page page = BufferGetPage(buffer);

		LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
		if (offset == 0)
			PageInit(page, BLCKSZ, 0);
		memcpy(page + PAYLOAD_START + offset, data + (address - start), length);
		((PageHeader) page)->pd_lower = PAYLOAD_START + offset + length;
		MarkBufferDirty(buffer);
		UnlockReleaseBuffer(buffer);
		address += length;
	}
	UnlockRelationForExtension(store->relation, ExclusiveLock);
	log_pages(store, start / PAYLOAD_SIZE, (start + size) / PAYLOAD_SIZE);
	return start;
}

static void
read_from_pages(Store *store, uint64 start, Size size, char *data)
{
	store_check(store, start <= (uint64) MaxBlockNumber * PAYLOAD_SIZE - size,
				"An address is out of range.");
	for (uint64 address = start; address < start + size;)
	{
		Size offset = address % PAYLOAD_SIZE;
		Size length = Min(start + size - address, PAYLOAD_SIZE - offset);
		Buffer buffer = pin_page((PageStore *) store, address / PAYLOAD_SIZE);
		Page page = BufferGetPage(buffer);

		/* Otherwise the header and the parts of the copy would miss the cache in turn. */
		prefetch_payload(buffer, offset, length);
		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		store_check(store, payload_size(store, page) >= offset + length, "A page is too short.");

		/* GCC would inline a memcpy of bounded length, as a slower "rep movs". */
		memmove(data + (address - start), page + PAYLOAD_START + offset, length);
		UnlockReleaseBuffer(buffer);
		address += length;
		CHECK_FOR_INTERRUPTS();
	}
}

void
pages_prefetch(Store *store, uint64 start, Size size)
{
	for (uint64 address = start; address < start + size;)
	{
		Size offset = address % PAYLOAD_SIZE;
		Size length = Min(start + size - address, PAYLOAD_SIZE - offset);
		Buffer buffer = recent_buffer((PageStore *) store, address / PAYLOAD_SIZE);

		if (buffer == InvalidBuffer)
			ReleaseBuffer(buffer = pin_page((PageStore *) store, address / PAYLOAD_SIZE));
		prefetch_payload(buffer, offset, length);
		address += length;
	}
}

Store *
pages_open(Relation relation)
{
	PageStore *pages = palloc_object(PageStore);

	*pages = (PageStore){{append_to_pages, read_from_pages, relation}};
	return &pages->store;
}

void
pages_finish(Store *store)
{
	log_pages(store, pages_size(store) / PAYLOAD_SIZE, RelationGetNumberOfBlocks(store->relation));
}
