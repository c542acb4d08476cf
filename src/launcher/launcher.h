/*
 * launcher.h
 *	  Starts background workers for the databases that have work.
 */
#ifndef CUBEEXT_LAUNCHER_H
#define CUBEEXT_LAUNCHER_H

extern void launcher_register(void);
extern Size launcher_shmem_size(void);
extern void launcher_shmem_init(void);

/* Asks for a worker in this database, after a delay. */
extern void launcher_wake(int delay_ms);

/* The same once this transaction commits. If "essential", it must not be prepared instead. */
extern void launcher_wake_at_commit(bool essential);

#endif
