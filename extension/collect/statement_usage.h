/*-------------------------------------------------------------------------
 *
 * statement_usage.h
 *	  Charging waits to the statements that had them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_STATEMENT_USAGE_H
#define PGC_STATEMENT_USAGE_H

#include "collect/statement_stack.h"
#include "inspect/lock_wait.h"
#include "nodes/nodes.h"

/*
 * The hooks run in every statement, and nearly always find nothing to charge.
 * Comparing *changes with "seen" tells them so without a function call.
 */
typedef struct PgcChargeGate
{
	const volatile uint64 *changes; /* moves when the process's usage does */
	uint64		seen;			/* its value when nothing was left to do */
	bool		eventful;		/* this transaction has had some usage */
} PgcChargeGate;

extern PgcChargeGate pgc_charge_gate;

static inline bool
pgc_charge_due(void)
{
	return unlikely(*pgc_charge_gate.changes != pgc_charge_gate.seen);
}

extern void pgc_charge_parsed(Node *query);
extern void pgc_charge_finish(void);
extern void pgc_charge_enter(PgcNested *statement, int64 queryid, Node *tree);
extern void pgc_charge_leave(const PgcNested *statement);
extern void pgc_charge_alias(int64 queryid);

extern void pgc_charge_lock_wait(const PgcTarget *target, bool waited,
								 uint64 microseconds, uint64 history_seq);
extern void pgc_settle_usage(void);

#endif							/* PGC_STATEMENT_USAGE_H */
