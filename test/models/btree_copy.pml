/*
 * A scan that steps through a private copy of a B-tree's internal page, while
 * the page is changed and evicted, and a page that it links to is deleted and
 * recycled.
 *
 * Checked: no scan arrives at a recycled page.  The reader scans twice; the
 * first scan can make the copy, and the second can use it.  Versions end at 2.
 *
 * Not modelled: keys, splits, more than one copied page, the deletion of the
 * copied page itself, a standby, and two watchers under one shared lock, who
 * can only store the same value.  Nor is the publishing of an xmin, for which
 * see snapshot.pml: here an xmin is visible at once, and taking it is no read
 * barrier.  The content lock also stands for the pin.
 */
// must-fail: NO_CHECK
// must-fail: NO_CHECK_BARRIER
// must-fail: NO_WRITER_BARRIER
// must-fail: NO_WATCHER_BARRIER
// must-fail: NO_ADVANCE_WHEN_DIRTIED
// must-fail: NO_ADVANCE_WHEN_EVICTED
// must-fail: WATCH_WITHOUT_LOCK
// must-fail: FOLLOW_RIGHT_LINK
// must-fail: VERSIONS_WRAP

#define NCPUS 2
#define NWORDS 1
#include "weak_memory.h"

#define VERSION 0

#ifdef VERSIONS_WRAP
#define LAST_VERSION 4
#else
#define LAST_VERSION 2
#endif

/* A step under a lock, as if the lock did not wait for this CPU's stores */
#define UNORDERED(condition, action) d_step { (condition); action; forget_stale() }

#ifdef NO_WRITER_BARRIER
#define WRITER(condition, action) UNORDERED(condition, action)
#else
#define WRITER(condition, action) LOCKED(condition, action)
#endif

/* The page has two links.  Each leads to the victim or to a page that stays. */
#define DOWN 0
#define RIGHT 1
bool leads_to_victim[2];
bool recycled;

bool shared, exclusive;          /* the page's content lock */
bool moved;                      /* it is now in a buffer that nobody watches */

#define NO_XMIN 2
byte next_xid, ended_xids, xmin = NO_XMIN;

inline watch(r) {
	load(VERSION, r);
	if
	:: r % 2 == 0 && r != LAST_VERSION -> r++; store(VERSION, r)
	:: else
	fi
}

inline advance() {
	load(VERSION, r);
	if
	:: r % 2 -> store(VERSION, (r + 1) % 4)
	:: else
	fi;
	r = 0
}

inline mark_dirty() {
#ifdef NO_ADVANCE_WHEN_DIRTIED
	skip
#else
	if
	:: !moved -> advance()
	:: else
	fi
#endif
}

/* What else may happen to the page: another watcher, a change, eviction */
inline disturb() {
	do
	:: LOCKED(!moved && !shared, exclusive = true);
		watch(r);
		LOCKED(true, exclusive = false; r = 0)
	:: WRITER(!moved && !shared, exclusive = true);
		mark_dirty();
		WRITER(true, exclusive = false)
	:: WRITER(!moved && !shared, exclusive = true);
#ifndef NO_ADVANCE_WHEN_EVICTED
		advance();
#endif
		WRITER(true, moved = true; exclusive = false)
	:: break
	od
}

proctype vacuum(byte link) {
	byte cpu = 0, r, safexid;

	disturb();
	skip;
	WRITER(!shared, exclusive = true);
	if
	:: link == DOWN ->
		/* _bt_mark_page_halfdead(), and then _bt_unlink_halfdead_page() */
		leads_to_victim[DOWN] = false;
		mark_dirty();
		WRITER(true, exclusive = false);
		WRITER(true, safexid = next_xid)
	:: link == RIGHT ->
		/* _bt_unlink_halfdead_page(), with our page as the left sibling */
		leads_to_victim[RIGHT] = false;
		WRITER(true, safexid = next_xid);
		mark_dirty();
		WRITER(true, exclusive = false)
	fi;
	disturb();
	if
	:: WRITER(safexid < ended_xids && safexid < xmin, recycled = true)
	:: skip
	fi
}

proctype reader(byte link) {
	byte cpu = 1, r, scan, version;
	bool copy, to_victim;

	for (scan : 1 .. 2) {
		xmin = ended_xids;

		r = 0;
#ifndef FOLLOW_RIGHT_LINK
		if
		:: link == RIGHT -> goto read_buffer
		:: else
		fi;
#endif
#ifndef NO_CHECK_BARRIER
		read_barrier();
#endif
#ifdef NO_CHECK
		r = version;
#else
		load(VERSION, r);
#endif
		if
		:: version % 2 && r == version -> to_victim = copy; goto next_page
		:: else
		fi;

read_buffer:
		skip;
		LOCKED(!exclusive, shared = true);
		to_victim = leads_to_victim[link];
#ifdef WATCH_WITHOUT_LOCK
		LOCKED(true, shared = false);
#endif
		if
		:: !moved -> copy = to_victim; watch(version)
		:: else
		fi;
#ifdef NO_WATCHER_BARRIER
		UNORDERED(true, shared = false);
#else
		LOCKED(true, shared = false);
#endif

next_page:
		assert(!(to_victim && recycled));
		xmin = NO_XMIN
	}
}

init {
	byte link;

	select (link : DOWN .. RIGHT);
	atomic { leads_to_victim[link] = true; run vacuum(link); run reader(link) };

	/* One transaction begins and ends. */
	next_xid++;
	ended_xids++
}
