/*-------------------------------------------------------------------------
 *
 * role_budget.h
 *	  How much each role may add to the history's files.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_ROLE_BUDGET_H
#define PGC_ROLE_BUDGET_H

/*
 * May "role" add this much?  If so, it is charged.  What is not "important"
 * gets only the first half of a role's allowance.
 */
extern bool pgc_afford(Oid role, size_t bytes, bool important);

/* What a string would add to the current file: nothing, if that has it. */
extern size_t pgc_text_cost(const char *string);

/* Add what has accrued over this time. */
extern void pgc_refill_budgets(int64 elapsed_us);

extern void pgc_reset_budgets(void);

#endif							/* PGC_ROLE_BUDGET_H */
