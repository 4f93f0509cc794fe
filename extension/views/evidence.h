/*-------------------------------------------------------------------------
 *
 * evidence.h
 *	  A summary as rows of the SQL type contention.evidence.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_EVIDENCE_H
#define PGC_EVIDENCE_H

#include "fmgr.h"
#include "store/summary.h"

/*
 * Return a summary's totals from a set-returning function.  With "recent", the
 * summary is first given the last 15 minutes, as far as the caller may see them.
 * Otherwise nothing is masked, so the caller must have checked privileges.
 */
extern void pgc_emit_evidence(FunctionCallInfo fcinfo, PgcSummary *summary, bool recent);

#endif							/* PGC_EVIDENCE_H */
