/*-------------------------------------------------------------------------
 *
 * error_reports.h
 *	  Telling the activity worker of the errors that findings are about.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_ERROR_REPORTS_H
#define PGC_ERROR_REPORTS_H

/* Install the hook, once the stores exist. */
extern void pgc_error_reports_init(void);

#endif							/* PGC_ERROR_REPORTS_H */
