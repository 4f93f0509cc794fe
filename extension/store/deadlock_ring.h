/*-------------------------------------------------------------------------
 *
 * deadlock_ring.h
 *	  The latest deadlocks, with every member of each cycle.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_DEADLOCK_RING_H
#define PGC_DEADLOCK_RING_H

#include "inspect/wait_record.h"
#include "store/store.h"

/* Members kept of one cycle */
#define PGC_DEADLOCK_MAX_MEMBERS 32

/* Holds no pointer.  The members of a cycle are consecutive, the victim first. */
typedef struct PgcDeadlockMember
{
	uint64		deadlock_id;	/* from 1 since the server started */
	TimestampTz detected_at;
	int			position;		/* 0 for the victim */
	int			nmembers;		/* how many of its cycle were kept */
	PgcSession	session;
	PgcTarget	target;			/* tag.locktag_lockmethodid is 0 if only the
								 * mode is known */
	PgcPastName name;
	char		query[PGC_HISTORY_QUERY_SIZE];
	int			blocker_pid;	/* the next member */
	Oid			blocker_userid;
	Oid			blocker_dbid;
	PgcLockQuery blocker_lock_query;
} PgcDeadlockMember;

extern const PgcStore pgc_deadlock_store;

/* Add a cycle.  This sets each member's deadlock_id, position and nmembers. */
extern void pgc_deadlock_append(PgcDeadlockMember *members, int nmembers);

/*
 * Members are numbered from 1, and the ring holds those from *first up to, but
 * not including, *end.  Reading fails if a member has been overwritten or reset.
 */
extern void pgc_deadlock_range(uint64 *first, uint64 *end);
extern bool pgc_deadlock_read(uint64 seq, PgcDeadlockMember *copy);

#endif							/* PGC_DEADLOCK_RING_H */
