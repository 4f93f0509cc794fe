/*
 * A weakly ordered memory, for up to 3 CPUs.  The model that includes it
 * defines NCPUS and NWORDS (up to 8).
 *
 * A store waits in its CPU's buffer, and leaves it in any order that the write
 * barriers allow.  A load may return any value that the word has had since the
 * CPU's last read barrier.  Words hold 0 to 3.  A load is never delayed past a
 * later store: in the C code a branch on the load, a store to the same word or a
 * full barrier lies between.  A process that uses these macros has the variable "cpu".
 */
byte memory[NWORDS];
byte buffered[NCPUS];            /* mask of words with a store in the buffer */
byte fenced[NCPUS];              /* those of them that precede a write barrier */
byte pending[NCPUS * NWORDS];    /* the buffered value */
byte behind[NCPUS * NWORDS];     /* mask of the stores that must leave first */
byte stale[NCPUS * NWORDS];      /* mask of the old values still visible */
hidden byte k;

#define AT(c, w) ((c) * NWORDS + (w))
#define BUFFERED(c, w) ((buffered[c] >> (w)) & 1)

inline commit(c, w, v) {
	for (k : 0 .. NCPUS - 1) {
		stale[AT(k, w)] = (k == c -> 0 : (stale[AT(k, w)] | 1 << memory[w]) & ~(1 << v))
	}
	memory[w] = v
}

#define CAN_DRAIN(c, w) (c < NCPUS && w < NWORDS && BUFFERED(c % NCPUS, w) && !behind[AT(c % NCPUS, w % NWORDS)])
#define DRAIN(c, w) :: d_step { CAN_DRAIN(c, w); drain(c, w) }
#define DRAIN_ANY(c) DRAIN(c, 0) DRAIN(c, 1) DRAIN(c, 2) DRAIN(c, 3) DRAIN(c, 4) DRAIN(c, 5) DRAIN(c, 6) DRAIN(c, 7)

inline drain(c, w) {
	commit(c % NCPUS, w % NWORDS, pending[AT(c % NCPUS, w % NWORDS)]);
	pending[AT(c % NCPUS, w % NWORDS)] = 0;
	buffered[c % NCPUS] = buffered[c % NCPUS] & ~(1 << w);
	fenced[c % NCPUS] = fenced[c % NCPUS] & ~(1 << w);
	for (k : 0 .. NWORDS - 1) {
		behind[AT(c % NCPUS, k)] = behind[AT(c % NCPUS, k)] & ~(1 << w)
	}
	skip
}

active proctype store_buffers() {
end:
	do
	DRAIN_ANY(0) DRAIN_ANY(1) DRAIN_ANY(2)
	od
}

inline store(w, v) {
	d_step {
		!BUFFERED(cpu, w);
		pending[AT(cpu, w)] = v;
		behind[AT(cpu, w)] = fenced[cpu];
		buffered[cpu] = buffered[cpu] | 1 << w
	}
}

#define OLD_VALUE(w, r, v) :: !BUFFERED(cpu, w) && (stale[AT(cpu, w)] >> v) & 1 -> r = v

inline load(w, r) {
	atomic {
		if
		:: BUFFERED(cpu, w) -> r = pending[AT(cpu, w)]
		:: !BUFFERED(cpu, w) -> r = memory[w]; stale[AT(cpu, w)] = 0
		OLD_VALUE(w, r, 0) OLD_VALUE(w, r, 1) OLD_VALUE(w, r, 2) OLD_VALUE(w, r, 3)
		fi
	}
}

inline forget_stale() {
	for (k : 0 .. NWORDS - 1) { stale[AT(cpu, k)] = 0 }
	skip
}

inline read_barrier() { d_step { forget_stale() } }
inline write_barrier() { fenced[cpu] = buffered[cpu] }
inline full_barrier() { d_step { !buffered[cpu]; forget_stale() } }

/* An atomic addition, with and without the barrier that PostgreSQL's has. */
inline add(w, n) { d_step { !buffered[cpu]; change(w, n); forget_stale() } }
inline add_relaxed(w, n) { d_step { change(w, n) } }
hidden byte sum;
inline change(w, n) { sum = memory[w] + n; commit(cpu, w, sum) }

/* Wait for a condition, and act on it, under an LWLock. */
#define LOCKED(condition, action) d_step { !buffered[cpu] && (condition); action; forget_stale() }
