/*
 * A row's queues: who joins, in what order, and whether that can hang.
 *
 * One row has a queue for each of two lock modes, and a tuple lock for each
 * version.  Sessions run the code of heap_update() and heapam_tuple_lock() on
 * it.  A second row, "other", has a plain lock, so that waits can form cycles.
 *
 * Checked: no update is lost; only the current version is handed over; every
 * session ends, in scenes where stock cannot deadlock; no queue or tuple lock
 * is left behind; those who waited for one tuple lock are served in its order;
 * and newcomers overtake a queue only boundedly.
 *
 * The scenes:
 *   (default)  three updaters, which may roll back or be cancelled
 *   ORDER      two updaters line up behind a third
 *   UPGRADE    a key-share locker goes on to delete, beside another deleter
 *   MODES      a deleter waits for a key-share locker, which wants the other
 *              row, which an updater holds while it waits for the first
 *   STUCK      the same, but the updater is queued before the deleter comes
 *   SUBXACT    the holder rolls back a released savepoint, and updates again
 *   STREAM     one session updates the row again and again
 *
 * Every step on shared state is made under a buffer or partition lock, so
 * memory is sequentially consistent here.  The deadlock detector has a model
 * of its own, rowqueue_deadlock.pml.  Not modelled: upserts, lock_timeout, and
 * the race that gives a row a second queue of one mode.
 */
// must-pass: ORDER
// must-pass: UPGRADE
// must-pass: MODES
// must-pass: STUCK
// must-pass: SUBXACT
// must-pass: STREAM
// must-fail: NO_LEAVE_ON_ERROR
// must-fail: HAND_OVER_PENDING
// must-fail: RELEASE_BEFORE_QUEUEING
// must-fail: NO_BYPASS
// must-fail: ONE_QUEUE
// must-fail: HEAD_TAKES_TUPLE_LOCK
// must-fail: NO_ASTRAY_CHECK
// must-fail: NO_OVERTAKE_LIMIT

/* The scene in which each bug shows */
#ifdef RELEASE_BEFORE_QUEUEING
#define ORDER
#endif
#ifdef NO_BYPASS
#define UPGRADE
#endif
#ifdef ONE_QUEUE
#define MODES
#endif
#ifdef HEAD_TAKES_TUPLE_LOCK
#define STUCK
#endif
#ifdef NO_ASTRAY_CHECK
#define SUBXACT
#endif
#ifdef NO_OVERTAKE_LIMIT
#define STREAM
#endif

#ifdef STUCK
#define N 4
#else
#define N 3
#endif
#define NONE 255
#define VERSIONS 7
#define MAX_OVERTAKES 1

#define UPDATE 0                 /* no-key exclusive: ignores key-share locks */
#define DELETE 1                 /* exclusive; it locks, and leaves the row be */

/* The row.  Version "current" is committed; its successor may be pending. */
byte current;
byte holder = NONE;              /* has an exclusive lock, of either mode */
bool pending;                    /* the holder has written current + 1 */
bool key_share[N];
byte other = NONE;
byte commits;

/* Transactions that each session has ended; a waiter sleeps until it moves */
byte ended[N];

/* Heavyweight locks, first come first served; the first in line holds one */
typedef Lock { byte line[N]; byte length };
Lock lock[VERSIONS + 2];
#define TUPLE(v) (v)
#ifdef ONE_QUEUE
#define QUEUE(m) 0
#else
#define QUEUE(m) (m)
#endif
#define TURNSTILE(m) (VERSIONS + QUEUE(m))
#define HOLDS(l) (lock[l].length > 0 && lock[l].line[0] == me)

/* The queues' shared records */
byte members[2], known[2], overtakes[2];
bool unnamed[2];                  /* it has lost its names */
bool subxid[2];                  /* its head waits for a top transaction */
bool subxact_aborted;

byte passed;                     /* known to the checks only */
byte tickets, served;
byte finished;

inline enqueue(l) {
	lock[l].line[lock[l].length] = me;
	lock[l].length++
}

inline dequeue(l) {
	d_step {
		i = 0;
		do
		:: i < lock[l].length && lock[l].line[i] != me -> i++
		:: else -> break
		od;
		if
		:: i < lock[l].length ->
			do
			:: i + 1 < lock[l].length -> lock[l].line[i] = lock[l].line[i + 1]; i++
			:: else -> break
			od;
			lock[l].length--;
			lock[l].line[lock[l].length] = 0
		:: else
		fi;
		i = 0
	}
}

inline release_tuple_lock() {
	if
	:: tuple_lock != NONE -> atomic { dequeue(TUPLE(tuple_lock)); tuple_lock = NONE }
	:: else
	fi
}

inline leave(mode, was_served) {
	if
	:: member ->
		d_step {
			member = false;
			members[QUEUE(mode)]--;
			subxid[QUEUE(mode)] = subxid[QUEUE(mode)] && !HOLDS(TURNSTILE(mode));
			if
			:: was_served || members[QUEUE(mode)] == 0 -> overtakes[QUEUE(mode)] = 0; passed = 0
			:: else
			fi;
			unnamed[QUEUE(mode)] = unnamed[QUEUE(mode)] && members[QUEUE(mode)] > 0
		};
		dequeue(TURNSTILE(mode))
	:: else
	fi
}

/* Only session 0 ever takes a key-share lock */
#define BLOCKER(m) (holder != NONE && holder != me -> holder : (m == DELETE && me != 0 && key_share[0] -> 0 : NONE))

#ifdef NO_BYPASS
#define OURS false
#else
#define OURS (holder == me || key_share[me])
#endif
#ifdef NO_OVERTAKE_LIMIT
#define MAY_OVERTAKE(m) true
#else
#define MAY_OVERTAKE(m) (overtakes[QUEUE(m)] < MAX_OVERTAKES)
#endif
#ifdef NO_ASTRAY_CHECK
#define ASTRAY(m) false
#else
#define ASTRAY(m) (subxid[QUEUE(m)] && subxact_aborted)
#endif

/* Sleep until the condition holds; in the default scene, or be cancelled */
inline sleep_until(condition) {
	if
	:: condition
#if !defined(ORDER) && !defined(UPGRADE) && !defined(MODES) && !defined(STUCK) && !defined(SUBXACT) && !defined(STREAM)
	:: !(condition) && me == 0 -> goto cancelled
#endif
	fi
}

/* wait_in_queue().  A session that finds the queue unnamed goes stock's way. */
inline wait_in_queue(mode, create) {
	atomic {
		if
		:: member || OURS || unnamed[QUEUE(mode)] || (members[QUEUE(mode)] == 0 && !create)
		:: else ->
			if
			:: !create && BLOCKER(mode) == NONE && MAY_OVERTAKE(mode) ->
				overtakes[QUEUE(mode)]++
			:: else ->
				if
				:: ASTRAY(mode) -> unnamed[QUEUE(mode)] = true
				:: else ->
					known[QUEUE(mode)] = (members[QUEUE(mode)] == 0 -> current : known[QUEUE(mode)]);
					members[QUEUE(mode)]++;
					member = true;
					joining = true
				fi
			fi
		fi
	};
	if
	:: joining ->
#ifdef RELEASE_BEFORE_QUEUEING
		release_tuple_lock();
#endif
		atomic { joining = false; enqueue(TURNSTILE(mode)) };
		release_tuple_lock();
		sleep_until(HOLDS(TURNSTILE(mode)))
	:: else
	fi
}

#ifdef HEAD_TAKES_TUPLE_LOCK
#define SKIPS_TUPLE_LOCK key_share[me]
#else
#define SKIPS_TUPLE_LOCK (member || key_share[me])
#endif

/* Get an exclusive lock on the current version, starting from "version" */
inline lock_row(mode) {
	version = current;
	wait_in_queue(mode, false);
	do
	:: atomic {
			version == current && BLOCKER(mode) == NONE -> holder = me;
#ifdef STREAM
			/* One more may have looked for the queue before it was there */
			passed = passed + (!member && members[UPDATE] > 0 -> 1 : 0);
			assert(passed <= MAX_OVERTAKES + 1)
#endif
		};
		break
	:: atomic {
			version == current && BLOCKER(mode) != NONE ->
			xwait = BLOCKER(mode);
			xwait_ended = ended[xwait];
#ifdef SUBXACT
			/* The savepoint is released: only the top transaction wakes us */
			subxid[QUEUE(mode)] = subxid[QUEUE(mode)] || (member && xwait == 0 && !subxact_aborted);
#endif
		};
		if
		:: tuple_lock == NONE && !SKIPS_TUPLE_LOCK ->
			atomic { tuple_lock = version; enqueue(TUPLE(version)); tickets++; ticket = tickets };
			sleep_until(HOLDS(TUPLE(tuple_lock)))
		:: else
		fi;
		sleep_until(ended[xwait] != xwait_ended);
		atomic { xwait = 0; xwait_ended = 0 }
	:: version != current ->
		wait_in_queue(mode, true);
		release_tuple_lock();
		atomic {
			if
			:: member ->
				/* HeapQueueSkipAhead() */
				assert(known[QUEUE(mode)] <= current);
				version = current;
				known[QUEUE(mode)] = current;
				unnamed[QUEUE(mode)] = false;
				subxid[QUEUE(mode)] = false
			:: else -> version++
			fi
		}
	od;
	release_tuple_lock();
	leave(mode, true)
}

/* Write a new version, and RowQueueAdvance() */
inline write() {
	d_step {
		assert(holder == me && version == current && !pending);
		pending = true;
#ifdef HAND_OVER_PENDING
		known[0] = current + 1; known[1] = current + 1
#else
		known[0] = current; known[1] = current
#endif
	}
}

inline end_transaction(commit) {
	d_step {
		if
		:: holder == me ->
			if
			:: commit && pending -> current++; commits++
			:: else
			fi;
			holder = NONE;
			pending = false
		:: else
		fi;
		other = (other == me -> NONE : other);
		key_share[me] = false;
		ended[me]++
	}
}

inline update_and_commit() {
	lock_row(UPDATE);
	write();
	end_transaction(true)
}

inline update_until_waited_for(waiters) {
	lock_row(UPDATE);
	write();
	tickets == waiters;
	end_transaction(true)
}

/* Want the other row once session 1 has it, or has run all its transactions */
inline share_key_and_want_other(transactions) {
	key_share[me] = true;
	ended[1] == transactions || other == 1;
	atomic { other == NONE -> other = me };
	end_transaction(true)
}

active [N] proctype session() {
	byte me = _pid, i, version, xwait, xwait_ended, ticket, tuple_lock = NONE;
	bool member, joining;

#if defined(ORDER)
	if
	:: me == 0 -> update_until_waited_for(2)
	:: else ->
		pending;
		lock_row(UPDATE);
		served++;
		assert(served == ticket);
		write();
		end_transaction(true)
	fi;
#elif defined(UPGRADE)
	if
	:: me == 0 -> atomic { holder == NONE || pending -> key_share[me] = true }; lock_row(DELETE); end_transaction(true)
	:: me == 1 -> key_share[0] || ended[0]; lock_row(DELETE); end_transaction(true)
	:: me == 2 -> update_and_commit()
	fi;
#elif defined(MODES)
	if
	:: me == 0 -> share_key_and_want_other(3)
	:: me == 1 ->
		key_share[0];
		update_until_waited_for(1);
		update_and_commit();
		other = me;
		update_and_commit()
	:: me == 2 -> pending; lock_row(DELETE); end_transaction(true)
	fi;
#elif defined(STUCK)
	if
	:: me == 0 -> share_key_and_want_other(1)
	:: me == 1 -> pending; other = me; update_and_commit()
	:: me == 2 -> ended[3]; lock_row(DELETE); end_transaction(true)
	:: me == 3 ->
		key_share[0];
		update_until_waited_for(1);
		lock_row(UPDATE);
		end_transaction(false)
	fi;
#elif defined(SUBXACT)
	if
	:: me == 0 ->
		ended[1];
		lock_row(UPDATE);
		write();
		atomic { holder = NONE; pending = false; subxact_aborted = true };
		update_and_commit()
	:: me == 1 -> update_until_waited_for(1)
	:: me == 2 -> pending; update_and_commit()
	fi;
#elif defined(STREAM)
	if
	:: me == 0 ->
		do
		:: ended[me] < 4 -> update_and_commit()
		:: else -> break
		od
	:: me == 1 -> update_and_commit()
	:: else
	fi;
#else
	lock_row(UPDATE);
	write();
	if
	:: end_transaction(true)
	:: end_transaction(false)
	fi;
	goto done;
cancelled:
	release_tuple_lock();
#ifndef NO_LEAVE_ON_ERROR
	leave(UPDATE, false);
#endif
	end_transaction(false);
done:
#endif

	atomic {
		finished++;
		if
		:: finished == N ->
			assert(current == commits && members[0] == 0 && members[1] == 0);
			for (i : 0 .. VERSIONS + 1) { assert(lock[i].length == 0) }
		:: else
		fi
	}
}
