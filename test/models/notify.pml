/*
 * Notifying commits that share a flush: three writers, a session that starts
 * to listen, the queue's tail, and a synchronous standby that can be configured
 * at any moment and never answers.
 *
 * A writer commits synchronously or asynchronously, with or without
 * notify_group_commit, or aborts after queueing.
 *
 * Checked: the queue, the WAL and visibility have one order; the listener gets,
 * once and in order, each commit that became visible after its LISTEN; nobody
 * is left in the line, where it could not be cancelled; a commit that finds a
 * standby configured is not seen before the standby has it.
 *
 * All shared state is under locks, so memory is sequentially consistent here.
 * Not modelled: other databases, a full queue, the semaphore, and the door,
 * which a writer can always go round.
 */
// must-fail: RELEASE_BEFORE_RECORD
// must-fail: RELEASE_BEFORE_JOINING
// must-fail: NO_WAIT_FOR_TURN
// must-fail: KEEPER_SKIPS_LINE
// must-fail: PASS_BEFORE_VISIBLE
// must-fail: NO_HAND_OVER
// must-fail: SERVE_THE_AWAKE
// must-fail: ABORT_RELEASES_EARLY
// must-fail: SHARE_WITH_STANDBY
// must-fail: STANDBY_WAIT_IN_LINE
// must-fail: TAIL_PASSES_WRITERS

#define WRITERS 3
#define NOBODY 255
#define BIT(n) (1 << (n))

/* Each writer queues one entry, and is known by that entry's position. */
bool locked;                     /* the writers' lock */
byte head, tail;
byte running, committed;         /* sets of entries */
byte writing;                    /* async.c's list of writers */

byte last = NOBODY;              /* the line */
byte next[WRITERS], first, sleeping;

bool standby;

bool listening, signalled;
byte position;

byte logged, owed, received, sawStandby;  /* known to the checks only */

#define LATER(n) (~(BIT(n + 1) - 1))

inline release() { locked = false; released = true }

inline make_visible(n) {
	d_step {
		assert(!(committed & LATER(n)) && !(sawStandby & BIT(n)));
		running = running & ~BIT(n);
		committed = committed | BIT(n);
		owed = owed | (listening -> BIT(n) : 0)
	}
}

/* Take "at" off the line, and make it the next if that is asleep. */
inline remove_first() {
	d_step {
		at = next[at];
		if
		:: at == NOBODY -> last = NOBODY
#ifdef SERVE_THE_AWAKE
		:: at != NOBODY -> served = served | BIT(at)
#else
		:: at != NOBODY && sleeping & BIT(at) -> served = served | BIT(at)
		:: else ->
#ifndef NO_HAND_OVER
			first = first | BIT(at);
#endif
			at = NOBODY
#endif
		fi
	}
}

active [WRITERS] proctype writer() {
	byte me, at, served;
	bool flushes, shares, released;

end_cancellable:
	/* They are alike, so let them come in a fixed order. */
	atomic { !locked && head == _pid -> locked = true }
	d_step {
		me = head;
		head++;
		running = running | BIT(me);
		writing = writing | BIT(me)
	}
	if
	:: flushes = true; shares = true
	:: flushes = true
	:: shares = true
	:: writing = writing & ~BIT(me);
#ifdef ABORT_RELEASES_EARLY
	   locked = false;
	   running = running & ~BIT(me);
#else
	   running = running & ~BIT(me);
	   locked = false;
#endif
	   goto done
	fi;

#ifdef RELEASE_BEFORE_RECORD
	release();
#endif
	d_step { assert(!(logged & LATER(me))); logged = logged | BIT(me) }
#ifdef RELEASE_BEFORE_JOINING
	release();
#endif
	d_step {
		if
		:: last == NOBODY -> first = first | BIT(me)
		:: else -> next[last] = me
		fi;
		last = me;
		next[me] = NOBODY
	}
	d_step {
		sawStandby = sawStandby | (flushes && standby -> BIT(me) : 0);
#ifndef SHARE_WITH_STANDBY
		shares = shares && !(sawStandby & BIT(me));
#endif
		if
		:: shares && !released -> release()
		:: else
		fi
	}

	/* The flush comes here. */
#ifdef STANDBY_WAIT_IN_LINE
end_standby:
	!(flushes && standby);
#else
end_standby:
	released || !(flushes && standby);
#endif

#if defined(KEEPER_SKIPS_LINE)
#define MUST_WAIT (released && !(first & BIT(me)))
#elif defined(NO_WAIT_FOR_TURN)
#define MUST_WAIT false
#else
#define MUST_WAIT !(first & BIT(me))
#endif
	if
	:: atomic { MUST_WAIT -> sleeping = sleeping | BIT(me) }
	   !(sleeping & BIT(me))
	:: atomic { !(MUST_WAIT) -> at = me }
	   do
	   :: at == NOBODY -> break
	   :: else ->
#ifdef PASS_BEFORE_VISIBLE
		byte leaving = at;
		remove_first();
		make_visible(leaving)
#else
		make_visible(at);
		remove_first()
#endif
	   od;
	   sleeping = sleeping & ~served
	fi;

	d_step { locked = locked && released }
	d_step {
		writing = writing & ~BIT(me);
		signalled = signalled || (listening && position <= me)
	}
done:
	skip
}

/* Read up to the first running transaction. */
inline read_queue(deliver) {
	do
	:: position < head && !(running & BIT(position)) ->
		if
		:: deliver && committed & BIT(position) ->
			assert(!(received & (LATER(position) | BIT(position))));
			received = received | BIT(position)
		:: else
		fi;
		position++
	:: else -> break
	od;
	skip
}

active proctype listener() {
	d_step { position = tail; listening = true; read_queue(false) }
end:
	do
	:: d_step { signalled -> signalled = false; read_queue(true) }
	od
}

active proctype advance_tail() {
	d_step {
		tail = 0;
		do
#ifdef TAIL_PASSES_WRITERS
		:: tail < head && !(listening && tail == position) -> tail++
#else
		:: tail < head && !(listening && tail == position) && !(writing & BIT(tail)) -> tail++
#endif
		:: else -> break
		od;
		skip
	}
}

active proctype administrator() {
	if
	:: standby = true
	:: skip
	fi
}

active proctype at_rest() {
	timeout -> assert(received == owed)
}
