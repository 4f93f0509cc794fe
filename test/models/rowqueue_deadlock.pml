/*
 * The deadlock detector and a row's queue.
 *
 * Two members, HEAD and MEMBER, are queued for a row on which SHARER1 and
 * SHARER2 have share locks.  The head of the queue waits for one sharer after
 * the other.  SHARER2 wants another row, which MEMBER holds: that is a real
 * deadlock, in which HEAD has no part.  Each wait runs one deadlock check, at
 * any time after it begins, and one more whenever another process asks it to.
 *
 * Checked: the deadlock is always found, even when it is the head's wait that
 * closes the cycle; it has exactly one victim; and that is never HEAD.
 *
 * CANCEL lets HEAD be cancelled at any time, so that the queue changes heads.
 */
// must-pass: CANCEL
// must-fail: EDGE_TO_HEAD
// must-fail: NO_CHECK_REQUEST

#define HEAD 0
#define MEMBER 1
#define SHARER1 2
#define SHARER2 3
#define N 4

#define NOTHING 254
#define TURNSTILE 255

byte waits_for[N] = NOTHING;     /* a transaction, or the turnstile */
bool check_due[N];
bool ended[N];
byte turnstile = HEAD;
byte victims;

/* FindLockCycle(): a process has at most one edge here, so it is a walk */
inline check_deadlock() {
	d_step {
		check_due[me] = false;
		at = me;
		for (steps : 1 .. N) {
			if
			:: waits_for[at] == TURNSTILE && turnstile != at ->
#ifdef EDGE_TO_HEAD
				at = turnstile
#else
				if
				:: waits_for[turnstile] < N ->
#ifndef NO_CHECK_REQUEST
					check_due[at] = check_due[at] || turnstile == me;
#endif
					at = waits_for[turnstile]
				:: else -> at = turnstile
				fi
#endif
			:: waits_for[at] < N && !ended[waits_for[at]] -> at = waits_for[at]
			:: else -> break
			fi;
			if
			:: at == me -> victim = true; victims++; waits_for[me] = NOTHING; break
			:: else
			fi
		}
		at = 0;
		steps = 0
	}
}

inline wait(what, granted) {
	atomic { waits_for[me] = what; check_due[me] = true };
	do
	:: atomic { granted -> waits_for[me] = NOTHING; check_due[me] = false }; break
	:: atomic { !(granted) && check_due[me] -> check_deadlock() };
		if
		:: victim -> goto finish
		:: else
		fi
#ifdef CANCEL
	:: atomic { me == HEAD -> waits_for[me] = NOTHING }; goto finish
#endif
	od
}

active [N] proctype session() {
	byte me = _pid, at, steps;
	bool victim;

	if
	:: me == HEAD || me == MEMBER ->
		wait(TURNSTILE, turnstile == me);
		wait(SHARER1, ended[SHARER1]);
		wait(SHARER2, ended[SHARER2])
	:: me == SHARER1
	:: me == SHARER2 -> wait(MEMBER, ended[MEMBER])
	fi;

finish:
	assert(victims <= 1 && !(victim && me == HEAD));
	turnstile = (me == HEAD -> MEMBER : turnstile);
	ended[me] = true
}
