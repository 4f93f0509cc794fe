/*
 * Weak against strong relation locks: fastlock.c and fastlock_remote.c.
 *
 * Checked: the two kinds exclude each other; a lock is moved only while it is
 * granted; a weak locker sees the invalidations of the strong lockers before
 * it; nothing stays locked; nobody waits for ever; the owner bypasses
 * fpInfoLock at most once while a visitor waits.
 *
 * TWO_STRONG adds a second strong locker.  SWEEP lets the owner lock twice,
 * and the strong locker unlist it.  CONFLICTS replaces the strong locker with a
 * concurrent index build, which must find the holder or be seen by it.
 * BATCH takes the lock as a batch does, which must notice pending messages
 * before it leaves the gate.
 *
 * Not modelled: two locks in one bucket or slot, exit and reuse of
 * the PGPROC, PREPARE, and a search for lockers that meets a transfer.
 */
// must-pass: TWO_STRONG
// must-pass: SWEEP
// must-pass: CONFLICTS
// must-pass: BATCH
// must-fail: NO_VISITOR_CHECK
// must-fail: NO_BATCH_READ_BARRIER
// must-fail: NO_ENTER_BARRIER
// must-fail: NO_ENTER_READ_BARRIER
// must-fail: NO_LEAVE_WRITE_BARRIER
// must-fail: NO_SEIZE_BARRIER
// must-fail: NO_SEIZE_READ_BARRIER
// must-fail: NO_UNSEIZE_BARRIER
// must-fail: NO_LIST_BARRIER
// must-fail: NO_RAISE_BARRIER
// must-fail: NO_LOWER_BARRIER
// must-fail: NO_GRANT_READ_BARRIER
// must-fail: NO_CONFLICTS_BARRIER

#ifdef NO_CONFLICTS_BARRIER
#define CONFLICTS
#endif

#ifdef NO_VISITOR_CHECK
#define SWEEP
#endif

#ifdef NO_BATCH_READ_BARRIER
#define BATCH
#endif

#ifdef TWO_STRONG
#define NCPUS 3
#else
#define NCPUS 2
#endif

#ifdef SWEEP
#define ROUNDS 2
#else
#define ROUNDS 1
#endif

#define NWORDS 8
#include "gate.h"

#define STRONG 2
#define FILTER 3
#define BITMAP 4
#define LISTED 5
#define SLOT 6
#define SINVAL 7

#define FREE 0
#define HELD 1
#define MOVED 2

bool table_weak, table_strong;   /* the main lock table */

/* What only the checks know. */
bool weak_holds, strong_holds;
byte messages;                   /* sent under strong locks that are released */
bool missed_by_build, unaware;
byte finished;

inline grant_fast() {
	enter_gate();
	load(LISTED, r);
	if
	:: !r ->
#ifdef NO_LIST_BARRIER
		add_relaxed(BITMAP, 1);
#else
		add(BITMAP, 1);
#endif
		store(LISTED, 1)
	:: else
	fi;
	load(STRONG, r);
	if
	:: !r -> store(SLOT, HELD); fast = true
	:: else
	fi;
#ifdef BATCH
#ifndef NO_BATCH_READ_BARRIER
	read_barrier();
#endif
	load(SINVAL, r);
	if
	:: fast && r -> store(FILTER, 0); store(SLOT, FREE); fast = false
	:: else -> assert(!fast || !messages)
	fi;
#endif
	leave_gate();
#ifndef NO_GRANT_READ_BARRIER
	read_barrier()
#endif
}

active proctype weak() {
	byte cpu = 0, r, round;
	bool fast, with_lock;

	for (round : 1 .. ROUNDS) {
		/* The check before announcing can only send us to the main table. */
		if
		:: store(FILTER, 1); grant_fast()
		:: skip
		fi;
		if
		:: !fast -> LOCKED(!table_strong, table_weak = true)
		:: else
		fi;
		atomic { assert(!strong_holds); weak_holds = true };

		load(SINVAL, r);
#ifdef CONFLICTS
		atomic { unaware = !r; finished++ };
		finished == 2;
		assert(!(unaware && missed_by_build));
#else
		assert(r == messages);
#endif

		weak_holds = false;
		if
		:: fast ->
			enter_gate();
			load(SLOT, r);
			store(FILTER, 0);
			store(SLOT, FREE);
			leave_gate();
			fast = (r != MOVED)
		:: else
		fi;
		if
		:: !fast -> LOCKED(true, assert(table_weak); table_weak = false)
		:: else -> fast = false
		fi
	}
	atomic { !buffered[cpu] && !fpInfoLock; assert(!table_weak && memory[SLOT] == FREE) }
}

/* Leaves r set if the owner is worth a visit. */
inline is_candidate() {
	load(BITMAP, r);
	if
	:: r -> load(FILTER, r)
	:: else
	fi
}

#ifdef CONFLICTS
active proctype index_build() {
	byte cpu = 1, r;

	store(SINVAL, 1);
#ifndef NO_CONFLICTS_BARRIER
	full_barrier();
#endif
	is_candidate();
	if
	:: r -> seize(); load(SLOT, r); unseize()
	:: else
	fi;
	LOCKED(true, missed_by_build = r != HELD && !table_weak; finished++)
}
#else
inline sweep() {
	seize();
	load(LISTED, r);
	if
	:: r ->
		load(SLOT, r);
		if
		:: r == FREE -> add(BITMAP, -1); store(LISTED, 0)
		:: else
		fi
	:: else
	fi;
	unseize()
}

inline lower() {
#ifdef NO_LOWER_BARRIER
	add_relaxed(STRONG, -1)
#else
	add(STRONG, -1)
#endif
}

active [NCPUS - 1] proctype strong() {
	byte cpu = _pid - 1, r;
	bool out_of_memory;

#ifdef NO_RAISE_BARRIER
	store(STRONG, 1);
#else
	add(STRONG, 1);
#endif
#ifdef SWEEP
	sweep();
#endif
	is_candidate();
	if
	:: r ->
		seize();
		load(SLOT, r);
		if
		:: r == HELD ->
			LOCKED(true, assert(!table_weak && !strong_holds); table_weak = true);
			store(SLOT, MOVED)
		:: r == HELD -> out_of_memory = true
		:: else
		fi;
		unseize()
	:: else
	fi;

	if
	:: !out_of_memory ->
		LOCKED(!table_weak && !table_strong, assert(!weak_holds); table_strong = true; strong_holds = true);
		store(SINVAL, messages + 1);

		/* A commit lowers the counter before it unlocks in the main table. */
		atomic { messages++; strong_holds = false };
		lower();
		LOCKED(true, table_strong = false)
	:: else -> lower()
	fi
}
#endif
