/*-------------------------------------------------------------------------
 *
 * store_list.h
 *	  Operations on all the stores at once.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_STORE_LIST_H
#define PGC_STORE_LIST_H

#include "datatype/timestamp.h"
#include "lib/stringinfo.h"

extern void pgc_stores_request(void);
extern void pgc_stores_init(void);
extern void pgc_stores_reset(void);
extern uint32 pgc_stores_saved_layout(void);
extern void pgc_stores_save(StringInfo out);
extern void pgc_stores_load(StringInfo in);

/* False unless the library was preloaded.  No store may be used then. */
extern bool pgc_stores_exist(void);

extern TimestampTz pgc_stores_reset_time(void);

#endif							/* PGC_STORE_LIST_H */
