/*
 * Pinning a buffer that a hint named: one buffer, a reader that wants page A,
 * and a process that evicts A for B and then B for A.
 *
 * Checked: the reader gets page A with its contents, and keeps it while it has
 * the pin; the evictor has the only pin when it sets a new tag.
 *
 * The hints and the first comparison of the tag are left out, since safety must
 * not depend on them: the reader always tries the buffer.  A tag is two words,
 * so that it can be torn.
 *
 * With OWN_PIN the reader has started a read of A, which another completes.
 * With CLEANUP the evictor waits for a cleanup lock on B, and must be woken.
 * With DROP it waits for other pins to go, as InvalidateBuffer() does.
 *
 * Not modelled: the mapping table, usage counts, and dirty pages.
 */
// must-pass: OWN_PIN
// must-pass: CLEANUP DROP
// must-fail: NO_SECOND_CHECK
// must-fail: NO_VALID_CHECK
// must-fail: NO_LOCKED_CHECK
// must-fail: NO_PIN_BARRIER
// must-fail: OWN_PIN NO_VALID_CHECK
// must-fail: OWN_PIN NO_OWN_PIN_BARRIER
// must-fail: CLEANUP NO_WAKE_UP

#define NCPUS 2
#define NWORDS 4
#include "weak_memory.h"

#define FLAGS 0
#define RELATION 1               /* the two halves of the tag */
#define BLOCK 2
#define CONTENTS 3

#define VALID 1
#define HEADER_LOCKED 2

#define A 1
#define B 2

/*
 * The rest of the state word.  It changes only in an atomic operation on
 * FLAGS, or under the header lock.
 */
byte pins;
bool waiter;

bool woken;

inline lock_header(flags) {
	d_step {
		!buffered[cpu] && !(memory[FLAGS] & HEADER_LOCKED);
		flags = memory[FLAGS];
		change(FLAGS, HEADER_LOCKED);
		forget_stale()
	}
}

inline unlock_header(flags) {
	write_barrier();
	store(FLAGS, flags)
}

inline unpin() {
	d_step {
		!buffered[cpu] && !(memory[FLAGS] & HEADER_LOCKED);
		pins--;
		forget_stale()
	};
#ifndef NO_WAKE_UP
	atomic {
		if
		:: waiter && pins == 1 -> waiter = false; woken = true
		:: else
		fi
	}
#endif
}

inline compare_tag() {
	load(RELATION, r);
	same = (r == A);
	load(BLOCK, r);
	same = same && r == A
}

inline use_page() {
	load(CONTENTS, r);
	assert(r == A && memory[RELATION] == A && memory[BLOCK] == A)
}

proctype reader() {
	byte cpu = 0, r, old, old_pins;
	bool same;

#ifdef OWN_PIN
	load(FLAGS, old);
	if
#ifndef NO_VALID_CHECK
	:: !(old & VALID)
#endif
	:: else ->
#ifndef NO_OWN_PIN_BARRIER
		read_barrier();
#endif
		use_page()
	fi
#else
	do
	:: atomic { load(FLAGS, old); old_pins = pins };
		if
#ifndef NO_LOCKED_CHECK
		:: old & HEADER_LOCKED
#endif
#ifndef NO_VALID_CHECK
		:: old == 0 -> break
#endif
		:: else ->
			/* The compare-and-exchange.  The state may have changed and changed back. */
			atomic {
				same = (memory[FLAGS] == old && pins == old_pins);
				pins = pins + same;
#ifndef NO_PIN_BARRIER
				read_barrier()
#endif
			};
			if
			:: same ->
#ifndef NO_SECOND_CHECK
				compare_tag();
#endif
				if
				:: same -> use_page(); unpin()
				:: else -> unpin()
				fi;
				break
			:: else
			fi
		fi
	od
#endif
}

inline read_in(page) {
	store(CONTENTS, page);
	lock_header(flags);
	unlock_header(VALID)
}

/* Called with a pin.  Gives up if there is another, or with DROP tries again. */
inline replace(page) {
	do
	:: lock_header(flags);
		if
		:: pins == 1 -> break
		:: else ->
			unlock_header(flags);
#ifdef DROP
			pins == 1
#else
			goto done
#endif
		fi
	od;
	store(RELATION, 0);
	store(BLOCK, 0);
	unlock_header(0);

	lock_header(flags);
	assert(pins == 1);
	store(RELATION, page);
	store(BLOCK, page);
	unlock_header(0);
	read_in(page)
}

inline lock_for_cleanup() {
	do
	:: lock_header(flags);
		if
		:: pins == 1 -> unlock_header(flags); break
		:: else -> waiter = true; unlock_header(flags); woken -> woken = false
		fi
	od
}

proctype evictor() {
	byte cpu = 1, flags;

#ifdef OWN_PIN
	read_in(A);
#else
	replace(B);
#ifdef CLEANUP
	lock_for_cleanup();
#endif
	replace(A);
#endif
done:
	skip
}

init {
	atomic {
		memory[RELATION] = A;
		memory[BLOCK] = A;
#ifndef OWN_PIN
		memory[CONTENTS] = A;
		memory[FLAGS] = VALID;
#endif
		pins = 1;                /* the evictor's, or with OWN_PIN the reader's */
		run reader();
		run evictor()
	}
}
