/*
 * One LWLock: acquisition, wake-up and the turn for writers (storage/lmgr/README.lwlock).
 *
 * Each process performs operations of its own choosing. Checked:
 *   - a writer excludes everybody, and every holder sees the last writer's data;
 *   - nobody is refused a lock that is free, and the count stays within its bound;
 *   - no deadlock and no lost wake-up (either is an invalid end state);
 *   - at the end the word is as it began, with no turn left and no semaphore post lost.
 *
 * Weak ordering is modelled by hand. A plain read of the word can be stale back to the reader's
 * last barrier. The store to the protected data, and the waker's unlinking, wait in a buffer until
 * a barrier. The load of the data is done as early as the barriers allow.
 *
 * A section under the wait list's spinlock is one step, placed at its update of the flags, but for
 * the waker that updates them twice. Time is free choice: a reader may give way to a pending turn
 * or not, and a nap may end, at any moment. LWLockWaitForVar() is left out; it only reads
 * EXCLUSIVE, whose meaning is upstream's.
 */

// Two processes that come back for more; and turns that never time out.
// must-pass: REPEAT
// must-pass: NO_DEADLINE

// A barrier is missing.
// must-fail: NO_ACQUIRE_BARRIER
// must-fail: NO_RELEASE_BARRIER
// must-fail: NO_CONFIRM_SHARED
// must-fail: NO_CONFIRM_EXCLUSIVE
// must-fail: NO_QUEUE_BARRIER
// must-fail: NO_UNLINK_BARRIER
// must-fail: READ_FLAGS_BEFORE_RELEASE

// A rule of the protocol is broken.
// must-fail: BACK_OUT
// must-fail: BLIND_RETRY
// must-fail: NO_RELEASE_OK_AFTER_SLEEP
// must-fail: NO_RELEASE_OK_AFTER_DEQUEUE
// must-fail: CLEAR_RELEASE_OK_AFTER_UNLOCK
// must-fail: GIVE_WAY_WITHOUT_WAKING
// must-fail: TURN_OUTLIVES_WAITERS
// must-fail: HOLD_BACK_HOLDERS
// must-fail: DISOWN_WITHOUT_DEADLINE

#if defined(REPEAT) || defined(BLIND_RETRY)
#define N 2
#define ROUNDS 3
#else
#define N 3
#define ROUNDS 1
#endif

/* The end of a turn would cover up these faults. */
#if defined(GIVE_WAY_WITHOUT_WAKING) || defined(HOLD_BACK_HOLDERS) || defined(DISOWN_WITHOUT_DEADLINE)
#define NO_DEADLINE
#endif

#define SHARED 0
#define EXCLUSIVE 1
#define UNTIL_FREE 2

#define NOT_WAITING 0
#define WAITING 1
#define PENDING_WAKEUP 2

#define BIT(p) (1 << (p))
#define EVERYBODY (BIT(N) - 1)
#define MUST_WAKE (queued > 0 && release_ok)
#define NOBODY_WILL_RETRY (queued == 0 || wait_mode[queue[queued - 1]] == UNTIL_FREE)
#define FREE (!exclusive && count == 0)

/* The state word. HAS_WAITERS is queued > 0. */
byte count;
bool exclusive, turn;
bool release_ok = true;

/* The wait list, and each PGPROC */
byte queue[N], queued;
bool list_locked;       /* between a waker's two updates of the flags */
byte waiting[N], wait_mode[N], semaphore[N];
byte linked;            /* processes whose lwWaitLink is in use */

/* Processes whose plain read can still show an earlier hold, or an earlier gap between holds */
byte stale_held, stale_free;

bit data;               /* protected by the lock: each writer flips it */
bit latest;             /* for checking: what the last writer stored */
byte readers, writers;  /* for checking: who is inside */
byte failed[N];         /* for checking: failed increments in this exclusive hold */
byte strays = 1;        /* a post, meant for another purpose, that is yet to reach process 0 */
byte finished;

hidden byte i, j, p, last_mode;

inline barrier()
{
	stale_held = stale_held & ~BIT(me);
	stale_free = stale_free & ~BIT(me)
}

inline increment()
{
	count++;
	got = !exclusive;
	if
	:: exclusive -> failed[me]++; assert(failed[me] <= 2)
	:: else
	fi;
	barrier()
}

inline back_out()
{
#ifdef BACK_OUT
	if
	:: !got -> count--
	:: else
	fi
#else
	skip
#endif
}

/* LWLockAttemptShared() */
inline attempt_shared()
{
	if
#ifndef BLIND_RETRY
	:: atomic {
		exclusive || (stale_held & BIT(me)) ->
#ifdef NO_CONFIRM_SHARED
		got = false;
#else
		got = !exclusive;
		barrier();
#endif
		assert(got || exclusive)
	}
	:: atomic { !exclusive || (stale_free & BIT(me)) -> got = true }
#else
	:: got = true
#endif
	fi;
	if
	:: atomic { got -> increment() }; back_out()
	:: else
	fi
}

/* A compare-and-exchange loop takes effect at its last round. */
inline attempt_exclusive()
{
	atomic {
		if
		:: FREE -> exclusive = true; stale_free = EVERYBODY; got = true
		:: !FREE -> got = false
#ifdef NO_CONFIRM_EXCLUSIVE
		:: stale_held & BIT(me) -> got = false
#endif
		fi;
		assert(got || !FREE);
		barrier()
	}
}

inline attempt()
{
	if
	:: mode == SHARED -> attempt_shared()
	:: else -> attempt_exclusive()
	fi
}

inline remove_at(at)
{
	for (j : at .. N - 2) { queue[j] = queue[j + 1] }
	queue[N - 1] = 0;
	queued--
}

/* What goes with clearing HAS_WAITERS */
inline drop_turn_if_empty()
{
#ifndef TURN_OUTLIVES_WAITERS
	turn = turn && queued > 0
#else
	skip
#endif
}

inline queue_self(how)
{
	d_step {
		!list_locked;
		assert(!(linked & BIT(me)));
		linked = linked | BIT(me);
		waiting[me] = WAITING;
		wait_mode[me] = how;
		i = queued;
		do
		:: how == UNTIL_FREE && i > 0 -> queue[i] = queue[i - 1]; i--
		:: else -> break
		od;
		queue[i] = me;
		queued++;
		barrier()
	}
}

/* Queue, then try again. Without the barrier between them, the attempt can come first. */
inline queue_and_attempt(how)
{
#ifdef NO_QUEUE_BARRIER
	attempt();
	queue_self(how)
#else
	queue_self(how);
	attempt()
#endif
}

inline sleep()
{
	do
	:: atomic { semaphore[me] > 0 -> semaphore[me]--; barrier() }
		atomic {
			if
			:: waiting[me] == NOT_WAITING -> break
			:: else -> absorbed++
			fi
		}
	od
}

inline dequeue_self()
{
	d_step {
		!list_locked;
		i = 0;
		do
		:: i < queued && queue[i] != me -> i++
		:: else -> break
		od;
		if
		:: waiting[me] == WAITING ->
			remove_at(i);
			linked = linked & ~BIT(me);
			waiting[me] = NOT_WAITING
		:: else -> was_woken = true
		fi;
		drop_turn_if_empty()
	}
	if
	:: atomic {
		was_woken -> was_woken = false;
#ifndef NO_RELEASE_OK_AFTER_DEQUEUE
		release_ok = true
#endif
	}
		sleep()
	:: else
	fi
}

/* The first half of LWLockWakeup(): move waiters to the private set to_wake. */
inline choose_waiters()
{
	d_step {
		i = 0;
		last_mode = UNTIL_FREE;
		do
		:: i < queued && last_mode != EXCLUSIVE ->
			p = queue[i];
			if
			:: last_mode == SHARED && wait_mode[p] == EXCLUSIVE -> i++
			:: else ->
				remove_at(i);
				to_wake = to_wake | BIT(p);
				waiting[p] = PENDING_WAKEUP;
				last_mode = (wait_mode[p] == UNTIL_FREE -> last_mode : wait_mode[p]);
				wait_mode[p] = 0
			fi
		:: else -> break
		od;
#ifdef CLEAR_RELEASE_OK_AFTER_UNLOCK
		got = (last_mode != UNTIL_FREE);
#else
		release_ok = release_ok && last_mode == UNTIL_FREE;
#endif
		list_locked = false;
		if
		:: last_mode != EXCLUSIVE -> drop_turn_if_empty()
		:: else
		fi
	}
}

inline wake_up()
{
	if
	:: atomic { !list_locked && !release_ok && NOBODY_WILL_RETRY -> list_locked = true; release_ok = true }
		choose_waiters()
	:: atomic { !list_locked && (release_ok || !NOBODY_WILL_RETRY) -> choose_waiters() }
	fi;
#ifdef CLEAR_RELEASE_OK_AFTER_UNLOCK
	atomic { release_ok = release_ok && !got; got = false }
#endif
	do
	:: atomic {
		to_wake != 0 ->
		other = (to_wake & 1 -> 0 : (to_wake & 2 -> 1 : 2));
#ifndef NO_UNLINK_BARRIER
		linked = linked & ~BIT(other);
#endif
		waiting[other] = NOT_WAITING
	}
		atomic {
#ifdef NO_UNLINK_BARRIER
			linked = linked & ~BIT(other);
#endif
			semaphore[other]++;
			to_wake = to_wake & ~BIT(other);
			other = 0
		}
	:: else -> break
	od
}

/* LWLockReleaseInternal() */
inline release()
{
#ifdef READ_FLAGS_BEFORE_RELEASE
	got = MUST_WAKE;
#endif
	d_step {
		if
		:: mode == SHARED -> assert(!exclusive && count > 0); count--
		:: else ->
			exclusive = false;
			turn = false;
#ifndef BACK_OUT
			count = 0;
#endif
			stale_held = EVERYBODY;
			for (i : 0 .. N - 1) { failed[i] = 0 }
		fi;
		barrier();
#ifdef READ_FLAGS_BEFORE_RELEASE
		got = (mode == EXCLUSIVE -> got : FREE && MUST_WAKE)
#else
		got = FREE && MUST_WAKE
#endif
	}
#ifndef READ_FLAGS_BEFORE_RELEASE
	/* If LWLockClearExclusive() was disturbed, it goes by a later read of the flags. */
	if
	:: atomic { mode == EXCLUSIVE -> got = MUST_WAKE }
	:: true
	fi;
#endif
	if
	:: atomic { got -> got = false }; wake_up()
	:: else
	fi
}

/* LWLockScheduleTurn(). Its one compare-and-exchange may fail. */
inline schedule_turn()
{
	if
	:: atomic { queued > 0 && !exclusive && count > 0 && !turn -> turn = true }
	:: true
	fi
}

/* LWLockAcquireContended() */
inline acquire_contended()
{
	do
	:: attempt();
		if
		:: got -> break
		:: else
		fi;
		queue_and_attempt(mode);
		if
		:: got -> dequeue_self(); break
		:: !got && mode == EXCLUSIVE -> schedule_turn()
		:: else
		fi;
		sleep();
#ifndef NO_RELEASE_OK_AFTER_SLEEP
		release_ok = true
#endif
	od
}

/* LWLockWaitOutTurn(), and the release before it */
inline give_way()
{
#ifdef GIVE_WAY_WITHOUT_WAKING
	count--;
#else
	release();
#endif
#ifdef NO_DEADLINE
	(!turn || exclusive);
#endif
	got = false
}

#ifdef HOLD_BACK_HOLDERS
#define MAY_BE_HELD_BACK true
#else
#define MAY_BE_HELD_BACK (!holds_lock)
#endif

/* LWLockAcquire(). The exclusive fast path is a special case of the loop's first attempt. */
inline acquire()
{
	if
	:: mode == SHARED ->
		atomic { increment(); saw_turn = got && turn; saw_waiters = got && !turn && queued > 0 }
		back_out();
		if
		:: atomic { saw_turn && MAY_BE_HELD_BACK -> saw_turn = false }; give_way()
		:: atomic { saw_waiters -> saw_waiters = false }; schedule_turn()
		:: atomic { !saw_waiters -> saw_turn = false }
		fi
	:: else -> got = false
	fi;
	if
	:: !got -> acquire_contended()
	:: else
	fi
}

inline acquire_or_wait()
{
	attempt();
	if
	:: !got ->
		queue_and_attempt(UNTIL_FREE);
		if
		:: got -> dequeue_self()
		:: else -> sleep()
		fi
	:: else
	fi
}

inline enter()
{
	d_step {
		assert(writers == 0 && (mode == SHARED || readers == 0));
#ifndef NO_ACQUIRE_BARRIER
		loaded = data;
#endif
		assert(loaded == latest);
		loaded = 0;
		if
		:: mode == SHARED -> readers++
		:: else -> writers++; latest = !latest; buffered = true
		fi
	}
}

inline flush_data()
{
	data = data ^ buffered;
	buffered = false
}

inline leave()
{
	d_step {
		if
		:: mode == SHARED -> readers--
		:: else -> writers--
		fi;
#ifndef NO_RELEASE_BARRIER
		flush_data()
#endif
	}
	release();
#ifdef NO_RELEASE_BARRIER
	atomic { flush_data() }
#endif
}

active [N] proctype backend()
{
	byte me = _pid, rounds, mode, to_wake, other, absorbed;
	bool got, was_woken, saw_turn, saw_waiters, holds_lock, again, loaded, buffered;

	do
	:: rounds < ROUNDS ->
		atomic {
			rounds++;
			if
			:: mode = SHARED
			:: mode = EXCLUSIVE
			fi;
#ifdef NO_ACQUIRE_BARRIER
			loaded = data
#endif
		}
		if
		:: true ->
take:		acquire()
		:: true -> attempt()
		:: mode == EXCLUSIVE || N == 2 -> acquire_or_wait()
		fi;

		/* Process 1 may take its shared lock a second time, having disowned the first hold or not. */
		if
		:: atomic { got && mode == SHARED && me == 1 && !again -> again = true; holds_lock = true }
			goto take
#if !defined(NO_DEADLINE) || defined(DISOWN_WITHOUT_DEADLINE)
		:: atomic { got && mode == SHARED && me == 1 && !again -> again = true }
			goto take
#endif
		:: got -> enter(); leave()
		:: else
		fi;
		if
		:: atomic { again -> again = false; holds_lock = false }; release()
		:: else
		fi;
		atomic { semaphore[me] = semaphore[me] + absorbed; absorbed = 0; mode = 0; got = false }
	:: else -> break
	od;
	finished++
}

/* The semaphore has other users. Once everybody is done, look at what is left. */
active proctype bystander()
{
	do
	:: atomic { strays > 0 && waiting[0] != NOT_WAITING -> strays--; semaphore[0]++ }
	:: finished == N -> break
	od;
	assert(FREE && !turn && release_ok && queued == 0 && linked == 0);
	assert(semaphore[0] + strays == 1 && semaphore[1] == 0 && data == latest)
}
