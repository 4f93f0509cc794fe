/*
 * Requests that yield: one table, a report, two readers and two DDL commands.
 *
 * Checked: locks exclude; nobody sleeps who could be granted; and once the
 * report has ended both commands are granted, although the readers never leave
 * the table free of their own accord, and although a command puts off its
 * attempt while a reader waits for the other's.
 *
 * Each step is atomic, as it runs under the partition lock.  Time is left open:
 * an attempt may end at any moment while the report is there or another request
 * is ahead, but lasts long enough for a reader's transaction.
 *
 * Not modelled: modes other than the weakest and the strongest, upgrades, lock
 * groups, the length of the pauses, and the deadlock detector.
 */
// must-fail: PASS_HOLDERS
// must-fail: NO_WAKEUP_ON_STANDING_ASIDE
// must-fail: WAKEUP_COUNTS_ASIDE
// must-fail: NEWCOMER_QUEUES
// must-fail: CLEAR_WAIT_MASK
// must-fail: NO_SECOND_ATTEMPT

#define N 5
#define REPORT 0
#define STRONG(p) ((p) >= 3)
#define BIT(p) (1 << (p))
#define READERS (BIT(1) | BIT(2))
#define COMMANDS (BIT(3) | BIT(4))
#define CONFLICTS(p) (STRONG(p) -> 31 & ~BIT(p) : COMMANDS)

byte holders, waiters, aside;    /* sets of processes */
byte ahead[N];                   /* of a waiter: the waiters ahead of it */
byte stragglers[N];
byte finished;
hidden byte i, j;

#define HELD_AGAINST(p) (holders & CONFLICTS(p))
#define FREE(p) (!HELD_AGAINST(p) && !(ahead[p] & ~aside & CONFLICTS(p)))

inline grant(p) {
	assert(!HELD_AGAINST(p));
	holders = holders | BIT(p);
	waiters = waiters & ~BIT(p);
	aside = aside & ~BIT(p);
	ahead[p] = 0;
	stragglers[p] = 0;
	for (j : 0 .. N - 1) { ahead[j] = ahead[j] & ~BIT(p) }
}

#ifdef WAKEUP_COUNTS_ASIDE
#define WAKEABLE(p) (!HELD_AGAINST(p) && !(ahead[p] & CONFLICTS(p)))
#else
#define WAKEABLE(p) FREE(p)
#endif

/* ProcLockWakeup: visit the waiters in the order of the queue. */
hidden byte unvisited;
inline wakeup() {
	unvisited = waiters;
	i = 0;
	do
	:: !unvisited -> break
	:: unvisited & BIT(i) && !(ahead[i] & unvisited) ->
		unvisited = unvisited & ~BIT(i);
		if
		:: WAKEABLE(i) -> grant(i)
		:: else
		fi
	:: else -> i = (i + 1) % N
	od
}

inline check() {
	for (i : 0 .. N - 1) { assert(!(waiters & BIT(i) && FREE(i))) }
	skip
}

#if defined(PASS_HOLDERS)
#define AT_ONCE(p) (aside || !(holders & CONFLICTS(p) || waiters & CONFLICTS(p)))
#elif defined(NEWCOMER_QUEUES)
#define AT_ONCE(p) (!HELD_AGAINST(p) && !(waiters & CONFLICTS(p)))
#else
#define AT_ONCE(p) (!HELD_AGAINST(p) && !(waiters & ~aside & CONFLICTS(p)))
#endif

inline request() {
	d_step {
		if
		:: AT_ONCE(_pid) -> grant(_pid)
		:: else -> ahead[_pid] = waiters; waiters = waiters | BIT(_pid)
		fi;
		check()
	}
}

#ifdef CLEAR_WAIT_MASK
#define WAIT_MASK (waiters & ~aside)
#else
#define WAIT_MASK waiters
#endif

inline release() {
	holders = holders & ~BIT(_pid);
	for (i : 0 .. N - 1) { stragglers[i] = stragglers[i] & ~BIT(_pid) }
	if
	:: WAIT_MASK & CONFLICTS(_pid) -> wakeup()
	:: else
	fi;
	check()
}

#define GRANTED (holders & BIT(_pid))

active proctype report() {
	request();
	d_step { GRANTED -> release() }
}

/* Each ends a transaction only when the other has begun a later one, or is blocked. */
#define OTHER (READERS & ~BIT(_pid))
byte older = 1;

active [2] proctype reader() {
	do
	:: request();
	   d_step {
		GRANTED && (waiters & OTHER || holders & OTHER && older == _pid) ->
		older = 3 - _pid;
		release()
	   }
	od
}

#define WAITS_FOR_A_REQUEST(p) (waiters & BIT(p) && ahead[p] & BIT(_pid) && !HELD_AGAINST(p))

#ifdef NO_SECOND_ATTEMPT
#define MAY_ATTEMPT false
#else
#define MAY_ATTEMPT !(WAITS_FOR_A_REQUEST(0) || WAITS_FOR_A_REQUEST(1) || WAITS_FOR_A_REQUEST(2))
#endif

#define MAY_TIME_OUT ((holders | ahead[_pid] & ~aside) & (BIT(REPORT) | COMMANDS))

active [2] proctype command() {
	request();
	do
	:: GRANTED -> break
	:: d_step {
		!GRANTED && !(aside & BIT(_pid)) && MAY_TIME_OUT ->
		aside = aside | BIT(_pid);
		stragglers[_pid] = HELD_AGAINST(_pid);
#ifndef NO_WAKEUP_ON_STANDING_ASIDE
		wakeup();
#endif
		check()
	   }
	:: d_step {
		aside & BIT(_pid) && !stragglers[_pid] && MAY_ATTEMPT ->
		aside = aside & ~BIT(_pid);
		check()
	   }
	od;
	skip;
	d_step { release(); finished++ }
}

ltl granted { <> (finished == 2) }
