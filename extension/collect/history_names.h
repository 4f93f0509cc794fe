/*-------------------------------------------------------------------------
 *
 * history_names.h
 *	  Giving the history's rows the names that their OIDs have now.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_HISTORY_NAMES_H
#define PGC_HISTORY_NAMES_H

#include "inspect/wait_record.h"
#include "store/sample.h"

/* Call this once in each of the writer's rounds, with the time since the last. */
extern void pgc_begin_naming(int64 elapsed_us);

/* Ask for all the rows at hand, wait once, and then have palloc'd names filled in. */
extern void pgc_ask_for_party(const PgcSampledParty *who);
extern void pgc_ask_for_object(const PgcSampledObject *object, TimestampTz wait_start);
extern void pgc_await_names(void);
extern void pgc_name_party(PgcSampledParty *who);
extern void pgc_name_object(PgcSampledObject *object);

/* These refer to their arguments' strings, but for the statement, which is redacted. */
extern PgcSampledParty pgc_party_of(const PgcSession *session, int64 queryid, const char *query);
extern PgcSampledObject pgc_object_of(const PgcTarget *target, const PgcPastName *name);
extern const char *pgc_statement_of(const char *query);

#endif							/* PGC_HISTORY_NAMES_H */
