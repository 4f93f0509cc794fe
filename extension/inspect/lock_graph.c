/*-------------------------------------------------------------------------
 *
 * lock_graph.c
 *	  Taking a snapshot of who waits for whom.
 *
 * pg_locks copies the whole lock table and loses the order of the queues, and
 * pg_blocking_pids() locks the table anew for each waiter.  We take the
 * partition locks once, and visit only the locks that have a queue, each once
 * per mode that is wanted.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/twophase.h"
#include "inspect/blame.h"
#include "inspect/lock_graph.h"
#include "utils/timestamp.h"

/* What we remember about a PGPROC that leads a lock group. */
typedef struct Leader
{
	int			group;			/* PGC_NONE until it is in the graph */
	int			last_waiter;	/* its latest waiting member, or PGC_NONE */
	int			set_of[MAX_LOCKMODES];	/* latest holder set it joined, by
										 * mode */
	int			position;		/* its place in the set being built */
	PgcBlameRank rank;
} Leader;

typedef struct Builder
{
	PgcGraph   *graph;
	Leader	   *leaders;		/* by procno */
	int		   *same_mode;		/* by waiter: previous one in its queue and
								 * mode */
} Builder;

/* The state of the walk along one lock's queue. */
typedef struct Queue
{
	LOCK	   *lock;
	int			last[MAX_LOCKMODES];	/* latest waiter for each mode */
	int			holder_set[MAX_LOCKMODES];
} Queue;

static Leader *
add_group(Builder *builder, const PGPROC *proc)
{
	PgcGraph   *graph = builder->graph;
	Leader	   *leader = &builder->leaders[pgc_procno(proc)];

	if (leader->group == PGC_NONE)
	{
		leader->group = graph->ngroups++;
		leader->rank = pgc_holder_rank(proc);
		graph->groups[leader->group] = (PgcGroup)
		{
			pgc_proc_ref(proc), PGC_NONE
		};
	}
	return leader;
}

static PgcBlameRank
rank_of(const Builder *builder, PgcEdge holder)
{
	return builder->leaders[builder->graph->groups[holder.group].leader.procno].rank;
}

/* Of the holders from "place" on, move the one most to blame to that place. */
static void
bring_forward(const Builder *builder, PgcHolderSet *set, int place)
{
	for (int i = place + 1; i < set->count; i++)
	{
		PgcEdge		holder = set->holders[i];

		if (pgc_blamed_before(rank_of(builder, holder), rank_of(builder, set->holders[place])))
		{
			set->holders[i] = set->holders[place];
			set->holders[place] = holder;
		}
	}
}

static int
add_holder_set(Builder *builder, LOCK *lock, LOCKMODE wanted)
{
	int			index = builder->graph->nholder_sets++;
	PgcHolderSet *set = &builder->graph->holder_sets[index];
	LOCKMASK	conflicts = pgc_conflicts(lock, wanted);
	PROCLOCK   *held = NULL;

	set->count = 0;
	set->holders = palloc(sizeof(PgcEdge) * lock->nGranted);

	while ((held = pgc_next_proclock(lock, held)) != NULL)
	{
		LOCKMODE	mode = pgc_strongest_mode(held->holdMask & conflicts);
		Leader	   *leader;

		if (mode == NoLock)
			continue;

		leader = add_group(builder, held->groupLeader);
		if (leader->set_of[wanted] != index)
		{
			leader->set_of[wanted] = index;
			leader->position = set->count++;
			set->holders[leader->position] = (PgcEdge)
			{
				leader->group, mode, true
			};
		}
		else if (mode > set->holders[leader->position].mode)
			set->holders[leader->position].mode = mode;
	}
	bring_forward(builder, set, 0);
	bring_forward(builder, set, 1);
	return index;
}

/* The nearest conflicting waiter of another group among those queued so far. */
static PgcEdge
find_ahead(const Builder *builder, const Queue *queue, const PgcWaiter *waiter)
{
	const PgcGraph *graph = builder->graph;
	LOCKMODE	wanted = waiter->target.mode;
	LOCKMASK	conflicts = pgc_conflicts(queue->lock, wanted);
	int			nearest = PGC_NONE;

	for (LOCKMODE mode = 1; mode <= MaxLockMode; mode++)
	{
		int			other = (conflicts & LOCKBIT_ON(mode)) ? queue->last[mode] : PGC_NONE;

		while (other != PGC_NONE && graph->waiters[other].group == waiter->group)
			other = builder->same_mode[other];
		nearest = Max(nearest, other);
	}

	if (nearest != PGC_NONE)
	{
		const PgcWaiter *other = &graph->waiters[nearest];
		int			procno = graph->groups[other->group].leader.procno;

		/* One that is upgrading a conflicting lock is listed as a holder. */
		if (builder->leaders[procno].set_of[wanted] != waiter->holder_set)
			return (PgcEdge)
		{
			other->group, other->target.mode, false
		};
	}
	return (PgcEdge)
	{
		PGC_NONE, NoLock, false
	};
}

static void
add_waiter(Builder *builder, Queue *queue, PGPROC *proc)
{
	PgcGraph   *graph = builder->graph;
	int			index = graph->nwaiters++;
	PgcWaiter  *waiter = &graph->waiters[index];
	Leader	   *leader = add_group(builder, proc->waitProcLock->groupLeader);
	PgcGroup   *group = &graph->groups[leader->group];
	LOCKMODE	mode = proc->waitLockMode;

	if (queue->holder_set[mode] == PGC_NONE)
		queue->holder_set[mode] = add_holder_set(builder, queue->lock, mode);

	waiter->ref = pgc_proc_ref(proc);
	waiter->group = leader->group;
	pgc_target_init(&waiter->target, &queue->lock->tag, mode);
	pgc_target_add_tuple(&waiter->target, proc, true);
	waiter->wait_start = (TimestampTz) pg_atomic_read_u64(&proc->waitStart);
	waiter->target.asked_at = waiter->wait_start;
	waiter->holder_set = queue->holder_set[mode];
	waiter->ahead = find_ahead(builder, queue, waiter);
	waiter->yield = pgc_read_yield(proc);
	waiter->duplicate = leader->last_waiter != PGC_NONE &&
		graph->waiters[leader->last_waiter].holder_set == waiter->holder_set &&
		graph->waiters[leader->last_waiter].ahead.group == waiter->ahead.group;

	if (group->waiter == PGC_NONE ||
		pgc_speaks_for_group(waiter->ref.procno, graph->waiters[group->waiter].ref.procno,
							 group->leader.procno))
		group->waiter = index;
	leader->last_waiter = index;

	/* One that stands aside is ahead of nobody. */
	if (!pgc_stands_aside(proc))
	{
		builder->same_mode[index] = queue->last[mode];
		queue->last[mode] = index;
	}
}

static void
add_queue(Builder *builder, LOCK *lock)
{
	Queue		queue = {.lock = lock};
	PGPROC	   *proc = NULL;

	for (int mode = 0; mode < MAX_LOCKMODES; mode++)
		queue.last[mode] = queue.holder_set[mode] = PGC_NONE;

	while ((proc = pgc_next_waiter(lock, proc)) != NULL)
		add_waiter(builder, &queue, proc);
}

/* An unlocked look: a wait that it misses began after the look did. */
static bool
anybody_waiting(void)
{
	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		if (ProcGlobal->allProcs[i].waitLock != NULL)
			return true;
	}
	return false;
}

/* Allocate all that we can before the lock manager is stopped. */
static void
init_builder(Builder *builder, PgcGraph *graph)
{
	int			nprocs = (int) ProcGlobal->allProcCount;
	int			nleaders = nprocs + max_prepared_xacts;

	graph->groups = palloc(sizeof(PgcGroup) * nleaders);
	graph->waiters = palloc(sizeof(PgcWaiter) * nprocs);
	graph->holder_sets = palloc(sizeof(PgcHolderSet) * nprocs);

	/* Without preloading, the first use of this takes a lock. */
	(void) pgc_status_entry(MyProc);

	builder->graph = graph;
	builder->same_mode = palloc(sizeof(int) * nprocs);
	builder->leaders = palloc(sizeof(Leader) * nleaders);

	StaticAssertStmt(PGC_NONE == -1, "all bits set must mean none");
	memset(builder->leaders, 0xFF, sizeof(Leader) * nleaders);
}

/* Add what the lock table does not tell about a wait. */
static void
add_context(PgcWaiter *waiter)
{
	PgcSession	session;
	bool		may_build_index = waiter->target.tag.locktag_type == LOCKTAG_VIRTUALTRANSACTION &&
		pgc_session_read(waiter->ref, &session, NULL, 0);

	pgc_target_add_context(&waiter->target, waiter->ref.procno, may_build_index ? &session : NULL);

	/*
	 * A migration can hold thousands of locks, so this walk was left until
	 * now.
	 */
	if (waiter->yield != NULL)
	{
		PGPROC	   *proc = &ProcGlobal->allProcs[waiter->ref.procno];

		pgc_yield_add_held_locks(waiter->yield, proc);
		if (proc->pid != waiter->ref.pid || pgc_lxid(proc) != waiter->ref.lxid)
			waiter->yield->nheld = 0;
	}
}

PgcGraph *
pgc_graph_snapshot(void)
{
	PgcGraph   *graph = palloc0(sizeof(PgcGraph));
	Builder		builder;

	if (!anybody_waiting())
		return graph;
	init_builder(&builder, graph);

	/* In ascending order, like everybody who takes more than one. */
	for (int i = 0; i < NUM_LOCK_PARTITIONS; i++)
		LWLockAcquire(LockHashPartitionLockByIndex(i), LW_SHARED);

	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		PGPROC	   *proc = &ProcGlobal->allProcs[i];

		if (proc->waitLock != NULL && pgc_next_waiter(proc->waitLock, NULL) == proc)
			add_queue(&builder, proc->waitLock);
	}

	/* The graph must be true at this time, which remedy.c's commands test. */
	graph->taken_at = GetCurrentTimestamp();

	for (int i = NUM_LOCK_PARTITIONS - 1; i >= 0; i--)
		LWLockRelease(LockHashPartitionLockByIndex(i));

	for (int i = 0; i < graph->nwaiters; i++)
		add_context(&graph->waiters[i]);
	pfree(builder.leaders);
	pfree(builder.same_mode);
	return graph;
}

PgcEdge
pgc_graph_first_blocker(const PgcGraph *graph, const PgcWaiter *waiter)
{
	const PgcHolderSet *set = &graph->holder_sets[waiter->holder_set];

	for (int i = 0; i < set->count; i++)
	{
		if (set->holders[i].group != waiter->group)
			return set->holders[i];
	}
	return waiter->ahead;
}

PgcBlocker
pgc_graph_blocker(const PgcGraph *graph, PgcEdge edge)
{
	PgcBlocker	blocker = {graph->groups[edge.group].leader, edge.mode, edge.holds};

	return blocker;
}

double
pgc_graph_wait_time(const PgcGraph *graph, const PgcWaiter *waiter)
{
	if (waiter->wait_start == 0)
		return -1;
	return (double) Max(graph->taken_at - waiter->wait_start, 0) / 1000.0;
}
