/*-------------------------------------------------------------------------
 *
 * history_scan.h
 *	  Reading a period of the history from its files.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_HISTORY_SCAN_H
#define PGC_HISTORY_SCAN_H

#include "store/history_decoder.h"

/*
 * Visit what the files have from "since" to "until", both included, in the
 * order in which it was written.  Waits and blame are visited if any part of
 * them is in the period.  Each wait is visited once, and if its end is not
 * known, its phase is PGC_WAIT_BEGUN.
 *
 * One file is in memory at a time.  Callbacks run in a memory context that is
 * reset after each file, and that is how long strings last.  A damaged or
 * unreadable file gives a warning.
 */
extern void pgc_scan_history(TimestampTz since, TimestampTz until, const PgcVisitor *visitor);

#endif							/* PGC_HISTORY_SCAN_H */
