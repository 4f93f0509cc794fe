/*-------------------------------------------------------------------------
 *
 * statement_stack.h
 *	  Which statements this process is in the middle of, and as which roles.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_STATEMENT_STACK_H
#define PGC_STATEMENT_STACK_H

#include "access/xact.h"
#include "store/leader_statements.h"

/* A statement that runs inside another.  Lives on its hook's stack. */
typedef struct PgcNested
{
	struct PgcNested *outer;
	int64		queryid;
	Oid			userid;
} PgcNested;

/* For the inline functions below, and for statement_usage.c to read */
typedef struct PgcStatementStack
{
	PgcNested  *innermost;		/* NULL at top level */
	const PgcNested *published; /* innermost at pgc_stack_publish() */
	Oid			role;			/* that started the top-level statement */
	TimestampTz role_noted_in;	/* start of that client message */
} PgcStatementStack;

extern PgcStatementStack pgc_stack;

/* No statement is running, so the present role is the one to start the next. */
static inline void
pgc_stack_note_role(void)
{
	pgc_stack.role = GetOuterUserId();
	pgc_stack.role_noted_in = GetCurrentStatementStartTimestamp();
}

/* Any hook may be the first of a client message, which is at top level. */
static inline void
pgc_stack_note_message(void)
{
	if (pgc_stack.role_noted_in != GetCurrentStatementStartTimestamp())
		pgc_stack_note_role();
}

/* The top-level statement's query id is 0 if it is not known, or not yet. */
extern int64 pgc_toplevel_queryid(void);
extern Oid	pgc_toplevel_role(void);

extern bool pgc_stack_is_nested(int64 queryid);
extern bool pgc_stack_has(const PgcNested *from, int64 queryid, Oid userid);

extern void pgc_stack_alias(int64 queryid);
extern void pgc_stack_resolve_alias(int64 queryid);
extern void pgc_stack_end_alias(void);

extern void pgc_stack_publish(void);
extern const PgcLeaderStatements *pgc_stack_of_leader(void);

#endif							/* PGC_STATEMENT_STACK_H */
