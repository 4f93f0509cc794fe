/*-------------------------------------------------------------------------
 *
 * deadlock_capture.h
 *	  Recording a deadlock, in its victim.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_DEADLOCK_CAPTURE_H
#define PGC_DEADLOCK_CAPTURE_H

#include "datatype/timestamp.h"

/*
 * "detail" is that of the error being raised.  wait_start is that of the
 * victim's wait, or 0 if the deadlock was found before it slept.
 */
extern void pgc_capture_deadlock(const char *detail, TimestampTz wait_start);

#endif							/* PGC_DEADLOCK_CAPTURE_H */
