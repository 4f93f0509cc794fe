/*-------------------------------------------------------------------------
 *
 * reset.h
 *	  contention.reset()
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_RESET_H
#define PGC_RESET_H

extern void pgc_reset_all(void);

#endif							/* PGC_RESET_H */
