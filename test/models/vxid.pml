/*
 * The lock on a virtual transaction ID: begin, end, a waiter, and pg_locks.
 *
 * Checked: a wait does not end before its transaction; a waiter is woken; no
 * lock is left in the main table; pg_locks shows the lock of each transaction
 * that it shows as running, and passes over no transaction that its caller
 * knew of.  The owner runs two transactions in a row.
 *
 * TWO_WAITERS adds a second waiter.  STATUS replaces the waiter with pg_locks.
 *
 * Not modelled: exit and reuse of the PGPROC, and the wait that
 * follows a transaction into the prepared state.
 */
// must-pass: TWO_WAITERS
// must-pass: STATUS
// must-fail: NO_BEGIN_WRITE_BARRIER
// must-fail: NO_STATUS_READ_BARRIER
// must-fail: NO_IDLE_READ_BARRIER
// must-fail: NO_ENTER_BARRIER
// must-fail: NO_ENTER_READ_BARRIER
// must-fail: NO_LEAVE_WRITE_BARRIER
// must-fail: NO_SEIZE_BARRIER
// must-fail: NO_SEIZE_READ_BARRIER
// must-fail: NO_UNSEIZE_BARRIER

#if defined(NO_STATUS_READ_BARRIER) || defined(NO_IDLE_READ_BARRIER)
#define STATUS
#endif

#ifdef TWO_WAITERS
#define NCPUS 3
#else
#define NCPUS 2
#endif

#define NWORDS 5
#include "gate.h"

#define LOCKED_LXID 2            /* fpLocalTransactionId */
#define SHOWN_LXID 3             /* vxid.lxid */
#define VXID_MOVED 4

bool table[3];                   /* the main lock table, by lxid */
byte running;                    /* known to the checks only */

active proctype owner() {
	byte cpu = 0, r, lxid;
	bool with_lock;

	for (lxid : 1 .. 2) {
		running = lxid;
		store(LOCKED_LXID, lxid);
#ifndef NO_BEGIN_WRITE_BARRIER
		write_barrier();
#endif
		store(SHOWN_LXID, lxid);

		running = 0;
		store(SHOWN_LXID, 0);
		enter_gate();
		load(VXID_MOVED, r);
		if
		:: r -> store(VXID_MOVED, 0)
		:: else
		fi;
		store(LOCKED_LXID, 0);
		leave_gate();
		if
		:: r -> LOCKED(true, assert(table[lxid]); table[lxid] = false)
		:: else
		fi
	}
	atomic { !buffered[cpu] && !fpInfoLock; assert(!table[1] && !table[2]) }
}

#ifdef STATUS
active proctype pg_locks() {
	byte cpu = 1, r, shown;

	/* The test for an idle session.  Either outcome may lead to a visit. */
	load(SHOWN_LXID, shown);
#ifndef NO_IDLE_READ_BARRIER
	read_barrier();
#endif
	load(LOCKED_LXID, r);
	assert(r || !shown || running != shown);

	seize();
	load(SHOWN_LXID, shown);
#ifndef NO_STATUS_READ_BARRIER
	read_barrier();
#endif
	load(LOCKED_LXID, r);
	assert(!shown || r == shown);
	unseize()
}
#else
active [NCPUS - 1] proctype waiter() {
	byte cpu = _pid - 1, r, target;

	load(SHOWN_LXID, target);
	if
	:: target ->
		seize();
		load(LOCKED_LXID, r);
		if
		:: r == target ->
			load(VXID_MOVED, r);
			if
			:: !r ->
				LOCKED(true, assert(!table[target]); table[target] = true);
				store(VXID_MOVED, 1)
			:: else
			fi;
			unseize();
			LOCKED(!table[target], skip)
		:: else -> unseize()
		fi;
		assert(running != target)
	:: else
	fi
}
#endif
