/*
 * One member of a lock set: lockset.c, lockset_remote.c and lockset_pool.c.
 *
 * The owner takes a hold and releases it, beside a strong locker.  Checked: the
 * two exclude each other; a member is moved only while the owner has a claim on
 * it; it is not covered while a message is unread; nothing stays locked; nobody
 * waits for ever.
 *
 * SLOT_FIRST and HOLD_FIRST pass the lock from a slot to the hold, or the other
 * way, so that the owner has it throughout.  CONFLICTS replaces the strong
 * locker with a concurrent index build, which must find the holder or be seen by
 * it.  EVICT replaces it with an eviction, which must spare a set that is held.
 *
 * Not modelled: several members, listing, running out of memory, PREPARE, and
 * the barriers between a holder's loads from a set and the reuse of its memory,
 * since this memory never delays a load past a store.  lockset_search.pml has
 * two holds and the look into the set.  The gate's own barriers are removed one
 * by one in fastlock.pml.
 */
// must-pass: SLOT_FIRST
// must-pass: HOLD_FIRST
// must-pass: CONFLICTS SLOT_FIRST
// must-pass: CONFLICTS HOLD_FIRST
// must-pass: EVICT
// must-fail: NO_ANNOUNCE_BARRIER
// must-fail: NO_COUNTER_READ_BARRIER
// must-fail: EVICT NO_HOLD_BARRIER
// must-fail: EVICT NO_EVICT_BARRIER
// must-fail: CONFLICTS SLOT_FIRST NO_FLAG_READ_BARRIER
// must-fail: CONFLICTS HOLD_FIRST FLAG_NOT_STICKY

/* Either of the two would order the hold before the load of the counter. */
#ifdef NO_ANNOUNCE_BARRIER
#define NO_HOLD_BARRIER
#define NO_ENTER_BARRIER
#endif

#define NCPUS 2
#define NWORDS 6
#include "gate.h"

#define STRONG 2
#define GENERATION 2             /* with EVICT, which has no strong locker */
#define FILTER 3
#define HOLD 4                   /* setno; with CONFLICTS, everUsed */
#define SINVAL 5

#define FREE 0
#define HELD 1
#define MOVED 2

/* Used only inside the gate, or by the owner alone. */
bool covered, orphan;
byte slot;
bool local_main;                 /* a LOCALLOCK has the lock in the main table */
bool message_read;

bool table_weak, table_strong;   /* the main lock table */

/* What only the checks know. */
bool weak_holds, strong_holds, message_sent, set_in_use, set_freed;
bool missed_by_build, build_done;

inline granted() { atomic { assert(!strong_holds); weak_holds = true } }

inline read_messages() { load(SINVAL, r); message_read = message_read || r }

/* LockRelationOid() */
inline lock_ordinary() {
	store(FILTER, 1);
	enter_gate();
	load(STRONG, r);
	slot = (r -> FREE : HELD);
	leave_gate();
	read_barrier();
	if
	:: slot == FREE -> LOCKED(covered || !table_strong, table_weak = true; local_main = true)
	:: else
	fi;
	granted();
	if
	:: !covered -> read_messages()
	:: else
	fi
}

inline free_slot() {
	local_main = (slot == MOVED);
	slot = FREE;
	store(FILTER, 0)
}

/* LockRelease() */
inline unlock_ordinary() {
	if
	:: !local_main -> enter_gate(); free_slot(); leave_gate()
	:: else
	fi;
	if
	:: local_main && covered -> enter_gate(); orphan = true; leave_gate()
	:: !local_main
	:: else -> LOCKED(true, assert(table_weak); table_weak = false)
	fi;
	local_main = false
}

inline begin_hold() {
	store(HOLD, 1);
#ifndef NO_HOLD_BARRIER
	full_barrier()
#endif
}

inline cover_slowly() {
#ifndef SLOT_FIRST
	lock_ordinary();
#endif
	if
	:: !local_main ->
		enter_with_lock();
		LOCKED(true, table_weak = true);
		free_slot();
		local_main = true;
		leave_gate()
	:: else
	fi;
	enter_gate();
	covered = true;
	leave_gate();
#ifndef SLOT_FIRST
	unlock_ordinary()
#endif
}

inline cover() {
	do
	:: covered -> break
	:: else ->
		read_messages();
		enter_gate();
		load(STRONG, refused);
#ifndef NO_COUNTER_READ_BARRIER
		read_barrier();
#endif
		load(SINVAL, r);
		if
		:: !refused && (!r || message_read) ->
			atomic { assert(message_read || !message_sent); covered = true; granted() }
		:: else
		fi;
		leave_gate();
		if
		:: !covered -> cover_slowly()
		:: !covered && !refused                         /* try again */
		:: covered
		fi
	od
}

inline free_hold() {
	covered = false;
	orphan = false;
#if !defined(CONFLICTS) || defined(FLAG_NOT_STICKY)
	store(HOLD, 0)
#endif
}

inline end_hold() {
	enter_gate();
	if
	:: orphan ->
		leave_gate();
		enter_with_lock();
		if
		:: table_weak && slot == FREE && !local_main -> LOCKED(true, table_weak = false)
		:: table_weak && slot != FREE -> slot = MOVED
		:: else
		fi
	:: else
	fi;
	free_hold();
	leave_gate()
}

/* A writer that has the lock now, and has read no message, must be waited for. */
inline meet_build() {
#ifdef CONFLICTS
	build_done;
	assert(message_read || !missed_by_build);
#endif
	weak_holds = false
}

active proctype owner() {
	byte cpu = 0, r, refused;
	bool with_lock;

#if defined(EVICT)
	begin_hold();
	load(GENERATION, r);
	if
	:: !r -> atomic { assert(!set_freed); set_in_use = true }; set_in_use = false
	:: else
	fi;
	end_hold();
#elif defined(SLOT_FIRST)
	lock_ordinary();
	begin_hold();
#ifdef CONFLICTS
	enter_gate(); covered = true; leave_gate();         /* before the build's message */
#else
	cover();
#endif
	unlock_ordinary();
	meet_build();
	end_hold();
#elif defined(HOLD_FIRST)
	begin_hold();
	cover();
	lock_ordinary();
	end_hold();
	meet_build();
	unlock_ordinary();
#else
	begin_hold();
	cover();
	meet_build();
	end_hold();
#endif
	atomic { !buffered[cpu] && !fpInfoLock; assert(!table_weak) }
}

#if defined(EVICT)
active proctype evictor() {
	byte cpu = 1, r;

	store(GENERATION, 1);
#ifndef NO_EVICT_BARRIER
	full_barrier();
#endif
	load(HOLD, r);
	if
	:: !r -> atomic { assert(!set_in_use); set_freed = true }
	:: else
	fi
}
#elif defined(CONFLICTS)
active proctype index_build() {
	byte cpu = 1, r;

	store(SINVAL, 1);
	full_barrier();
	load(FILTER, r);
	if
	:: !r ->
#ifndef NO_FLAG_READ_BARRIER
		read_barrier();
#endif
		load(HOLD, r)
	:: else
	fi;
	if
	:: r -> seize(); r = (covered || slot == HELD); unseize()
	:: else
	fi;
	LOCKED(true, missed_by_build = !r && !table_weak; build_done = true)
}
#else
active proctype strong() {
	byte cpu = 1, r;

	add(STRONG, 1);
	load(FILTER, r);
	if
	:: !r -> load(HOLD, r)
	:: else
	fi;
	if
	:: r ->
		seize();
		if
		:: slot == HELD ->
			/* Only a process with a hold can have the lock there already. */
			LOCKED(true, assert(!table_weak || memory[HOLD]); table_weak = true);
			slot = MOVED
		:: else
		fi;
		if
		:: covered -> LOCKED(true, orphan = orphan || !table_weak; table_weak = true)
		:: else
		fi;
		unseize()
	:: else
	fi;

	LOCKED(!table_weak, assert(!weak_holds); table_strong = true; strong_holds = true);
	store(SINVAL, 1);
	atomic { message_sent = true; strong_holds = false };
	add(STRONG, -1);
	LOCKED(true, table_strong = false)
}
#endif
