/*-------------------------------------------------------------------------
 *
 * statement_hooks.h
 *	  The hooks that run in every statement.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_STATEMENT_HOOKS_H
#define PGC_STATEMENT_HOOKS_H

extern void pgc_statement_hooks_init(void);

#endif							/* PGC_STATEMENT_HOOKS_H */
