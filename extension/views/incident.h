/*-------------------------------------------------------------------------
 *
 * incident.h
 *	  Who waits for whom right now, and what could be done about it.
 *
 * lock_tree and blockers both show this, so that their advice cannot differ.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_INCIDENT_H
#define PGC_INCIDENT_H

#include "inspect/lock_forest.h"
#include "inspect/wait_record.h"

/* What a root is doing, which decides the advice */
typedef enum PgcVerdict
{
	PGC_ROOT_GONE,				/* it left before it could be read */

	/* These are to be left alone. */
	PGC_ROOT_PASSING,			/* not in the way for long enough */
	PGC_ROOT_AWAITS_STANDBY,
	PGC_ROOT_COMMITTING,
	PGC_ROOT_BACKUP,
	PGC_ROOT_AUTOVACUUM,
	PGC_ROOT_WRAPAROUND,
	PGC_ROOT_REPLAY,
	PGC_ROOT_SERVICE,			/* a walsender or a background worker */
	PGC_ROOT_PREPARED,			/* only its transaction manager can decide */
	PGC_ROOT_NEW_CYCLE,
	PGC_ROOT_YIELDED_TO,		/* only DDL that lets others by waits for it */

	/* A cancel frees those behind these. */
	PGC_ROOT_CYCLE,
	PGC_ROOT_RUNNING,

	/* These have to be terminated. */
	PGC_ROOT_IDLE,
	PGC_ROOT_BETWEEN_STATEMENTS,	/* idle, but only just */
	PGC_ROOT_AWAITS_CLIENT,
	PGC_ROOT_RUNNING_WITH_ADVISORY,
	PGC_ROOT_UNTRACKED,			/* track_activities is off */
} PgcVerdict;

/* One group of the graph */
typedef struct PgcParty
{
	PgcSession	session;
	char	   *query;			/* in the encoding of its database */
	int			waiters;		/* behind it, through any of their blockers */
	int64		in_way_us;
	const LOCKTAG *advisory;	/* an advisory lock of its that is wanted */
	bool		should_cancel;	/* queued DDL that holds others up */

	/* Only for a root */
	PgcVerdict	verdict;
	PgcLockQuery *lock_query;	/* NULL unless a wait is blamed on it */
} PgcParty;

typedef struct PgcIncident
{
	PgcGraph   *graph;
	PgcNode    *nodes;			/* by group */
	PgcParty   *parties;		/* likewise */
} PgcIncident;

/* Allocates in the current context, and reads no catalog. */
extern PgcIncident pgc_incident_snapshot(void);

/* The wait that stands for a group; NULL if it is not waiting. */
extern const PgcWaiter *pgc_incident_wait(const PgcIncident *incident, int group);

#endif							/* PGC_INCIDENT_H */
