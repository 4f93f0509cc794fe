/*
 * How a strong locker picks the holders of lock sets to visit:
 * LockSetFilterHas() and LockSetMayCover().
 *
 * The pool has one place for a set, whose contents change whenever nobody holds
 * it.  The owner has two holds on it, so a lock can pass from one to the other
 * behind the search.  The strong locker makes two requests.  Checked: it is
 * never granted the relation while a hold covers it.
 *
 * Memory is sequentially consistent here, and a visit to the gate is one step:
 * lockset.pml has the barriers.
 */
// must-fail: MISS_OUTLIVES_REQUEST
// must-fail: FILTER_REBUILT_IN_PLACE
// must-fail: COVER_WITHOUT_MOVE

bool has_relation, filter;       /* the set, and the relation's bit */
bool named[2], covered[2];
byte nholds;
bool counter, table_weak, table_strong;

#define HOLDS_LOCK (covered[0] || covered[1])

active proctype pool() {
end:
	do
	:: d_step { !named[0] && !named[1]; has_relation = !has_relation; filter = filter || has_relation }
#ifdef FILTER_REBUILT_IN_PLACE
	:: filter = false; filter = has_relation
#else
	:: filter = has_relation
#endif
	od
}

active proctype owner() {
	byte i;

end:
	do
	:: i = 1 - i
	:: !named[i] -> nholds = (nholds > i -> nholds : i + 1); named[i] = true
	:: d_step { named[i] && has_relation && !counter; covered[i] = true }

	/* CoverMemberSlowly() */
	:: d_step {
		named[i] && has_relation && (HOLDS_LOCK || !table_strong);
#ifdef COVER_WITHOUT_MOVE
		table_weak = table_weak || !HOLDS_LOCK;
#else
		table_weak = true;
#endif
		covered[i] = true
	}
	:: d_step {
		named[i] = false;
		covered[i] = false;
		table_weak = table_weak && HOLDS_LOCK;
		nholds = (named[1] -> 2 : named[0])
	}
	od
}

active proctype strong() {
	byte request, i, n;
	bool missed, visit;

	for (request : 1 .. 2) {
#ifndef MISS_OUTLIVES_REQUEST
		missed = false;
#endif
		visit = false;
		counter = true;
		n = filter;
		n = (n -> nholds : 0);
		for (i : 0 .. 1) {
			if
			:: i < n && !visit && !missed && named[i] -> visit = has_relation; missed = !visit
			:: else
			fi
		}
		table_weak = table_weak || (visit && HOLDS_LOCK);

		atomic { !table_weak; table_strong = true };
		assert(!HOLDS_LOCK);
		table_strong = false;
		counter = false
	}
}
