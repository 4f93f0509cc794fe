/*
 * The gate of one fast-path area, shared by fastlock.pml and vxid.pml.  A process
 * that uses these macros has the variables "cpu" and "r", and the owner also
 * has "with_lock".
 */
#include "weak_memory.h"

#define INSIDE 0
#define VISITORS 1

bool fpInfoLock;                 /* always taken exclusively here */

/* How often the owner has set INSIDE since the last visitor was counted. */
byte bypasses;

inline enter_with_lock() {
	store(INSIDE, 0);
	LOCKED(!fpInfoLock, fpInfoLock = true);
	with_lock = true
}

inline enter_gate() {
#ifdef NO_VISITOR_CHECK
	r = 0;
#else
	load(VISITORS, r);
#endif
	if
	:: enter_with_lock()             /* a visitor was seen, or fast_path_gate is off */
	:: !r ->
		/* The owner cannot starve a visitor. */
		d_step { bypasses = (memory[VISITORS] -> bypasses + 1 : 0); assert(bypasses <= 1) };
		store(INSIDE, 1);
#ifndef NO_ENTER_BARRIER
		full_barrier();
#endif
		load(VISITORS, r);
		if
		:: r -> enter_with_lock()
		:: else
		fi;
#ifndef NO_ENTER_READ_BARRIER
		read_barrier()
#endif
	fi
}

inline leave_gate() {
	if
	:: with_lock -> LOCKED(true, fpInfoLock = false; with_lock = false)
	:: else ->
#ifndef NO_LEAVE_WRITE_BARRIER
		write_barrier();
#endif
		store(INSIDE, 0)
	fi
}

inline unseize() {
#ifdef NO_UNSEIZE_BARRIER
	add_relaxed(VISITORS, -1);
	LOCKED(true, fpInfoLock = false)
#else
	LOCKED(true, fpInfoLock = false);
	add(VISITORS, -1)
#endif
}

inline seize() {
	do
	::
#ifdef NO_SEIZE_BARRIER
		d_step { change(VISITORS, 1); bypasses = 0 };
#else
		d_step { !buffered[cpu]; change(VISITORS, 1); forget_stale(); bypasses = 0 };
#endif
		load(INSIDE, r);
		if
		:: !r -> break
		:: r -> memory[INSIDE] == 0; break              /* spin or sleep */
		:: r -> add(VISITORS, -1)                       /* process an interrupt */
		fi
	od;
#ifdef NO_SEIZE_READ_BARRIER
	atomic { !fpInfoLock; fpInfoLock = true }
#else
	skip;                            /* Spin cannot jump into a d_step */
	LOCKED(!fpInfoLock, fpInfoLock = true)
#endif
}
