/*
 * Reusing a snapshot without ProcArrayLock: a reader, a committer, and a
 * process that scans xmins.
 *
 * Checked: no horizon passes a snapshot that is in use; a snapshot includes
 * every commit that its reader knew of; a scan finds no outdated xmin, unless a
 * snapshot at least as old was in use.  So no horizon moves backwards, and a
 * recovery conflict chooses nobody for a snapshot that they never got.
 *
 * A snapshot, its xmin and the completion count that it was built at are one
 * number.  The reader runs two transactions, and takes two snapshots in the
 * first.
 *
 * Not modelled: transactions that stay open, which hold a horizon back further.
 */
// must-fail: NO_TRIAL_BARRIER
// must-fail: NO_SECOND_CHECK
// must-fail: NO_BARRIER_WITH_XMIN
// must-fail: NO_WITHDRAWAL
// must-fail: NO_WAIT
// must-fail: NO_OPEN_BARRIER
// must-fail: NO_CLOSE_BARRIER
// must-fail: NO_TRIAL_READ_BARRIER
// must-fail: NO_RELOAD_BARRIER

#define NCPUS 3
#define NWORDS 4
#include "weak_memory.h"

#define XMIN 0
#define TRIAL 1
#define COMMITS 2                /* the completion count, less one */
#define NEWS 3                   /* how a reader learns of a commit: a message, say */

byte sharers;                    /* ProcArrayLock */
bool exclusive;

/* Known to the checks only */
byte in_use;                     /* the oldest snapshot in use, or 0 */
byte removed_before;             /* snapshots older than this have lost rows */
byte held;                       /* mask of the snapshots in use since the scan began */
byte last_used;                  /* the first transaction's, whose xmin may still show */

inline use_snapshot() {
	in_use = (in_use -> in_use : snapshot);
	held = held | 1 << snapshot;
	assert(in_use >= removed_before && snapshot > known)
}

inline revalidate() {
	load(COMMITS, r);
	if
	:: r + 1 == snapshot && has_xmin ->
#ifndef NO_BARRIER_WITH_XMIN
		full_barrier();
#endif
		load(COMMITS, r);
		if
		:: atomic { r + 1 == snapshot -> current = true; use_snapshot() }
		:: else
		fi
	:: r + 1 == snapshot && !has_xmin ->
		store(TRIAL, snapshot);
#ifndef NO_OPEN_BARRIER
		write_barrier();
#endif
		store(XMIN, snapshot);
#ifndef NO_TRIAL_BARRIER
		full_barrier();
#else
		read_barrier();
#endif
#ifndef NO_SECOND_CHECK
		load(COMMITS, r);
#endif
		if
		:: atomic { r + 1 == snapshot -> current = true; has_xmin = true; use_snapshot() }
		:: else ->
#ifdef NO_WITHDRAWAL
			has_xmin = true;
#else
			store(XMIN, 0);
#endif
#ifndef NO_CLOSE_BARRIER
			write_barrier()
#endif
		fi;
		store(TRIAL, 0)
	:: else
	fi
}

active proctype reader() {
	byte cpu = 0, r, known, snapshot = 1, taken;
	bool has_xmin, current;

	for (taken : 1 .. 3) {
		load(NEWS, known);
		revalidate();
		if
		:: !current ->
			LOCKED(!exclusive, sharers++; snapshot = memory[COMMITS] + 1; use_snapshot());
			if
			:: !has_xmin -> store(XMIN, snapshot); has_xmin = true
			:: else
			fi;
			LOCKED(true, sharers--)
		:: else
		fi;
		atomic { current = false; known = 0; r = 0 };
		if
		:: taken == 2 -> atomic { !BUFFERED(cpu, XMIN); last_used = in_use; in_use = 0; store(XMIN, 0); has_xmin = false }
		:: else
		fi
	}
}

active proctype committer() {
	byte cpu = 1, n;

	for (n : 1 .. 2) {
		LOCKED(!exclusive && !sharers, exclusive = true);
		store(COMMITS, n);
		LOCKED(true, exclusive = false);
		store(NEWS, n)
	}
}

active proctype scanner() {
	byte cpu = 2, r, xmin, horizon;

	LOCKED(!exclusive, sharers++; horizon = memory[COMMITS] + 1;
		held = 1 << in_use | (BUFFERED(0, XMIN) && !pending[AT(0, XMIN)] -> 1 << last_used : 0));
	load(XMIN, xmin);
	if
	:: xmin && xmin < horizon ->
#ifndef NO_TRIAL_READ_BARRIER
		read_barrier();
#endif
		do
		:: load(TRIAL, r);
			if
#ifndef NO_WAIT
			:: r && r != horizon
#endif
			:: else -> break
			fi
		od;
#ifndef NO_RELOAD_BARRIER
		read_barrier();
#endif
		load(XMIN, xmin);
		assert(!xmin || xmin >= horizon || held & ((2 << xmin) - 2))
	:: else
	fi;
	LOCKED(true, sharers--);

	/* Vacuum keeps the rows of the snapshot that it found; replay waits for it. */
	d_step {
		removed_before = (xmin && xmin < horizon -> xmin : horizon);
		assert(!in_use || in_use >= removed_before)
	}
}
