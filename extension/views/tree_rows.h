/*-------------------------------------------------------------------------
 *
 * tree_rows.h
 *	  Drawing the rows of lock_tree, for the present or from a stored graph.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_TREE_ROWS_H
#define PGC_TREE_ROWS_H

#include "views/result_row.h"

#define PGC_TREE_TYPES "int4 int4 int4 text text int4 float8 text"

/* A session or a prepared transaction.  Texts are in this database's encoding. */
typedef struct PgcTreeLine
{
	int			parent;			/* index of its blocker's line; -1 for a root */
	int			pid;			/* 0 for a prepared transaction */
	int			waiters;		/* -1: count the lines below it */
	double		wait_time;		/* in milliseconds; negative if none */
	const char *label;			/* its statement; never NULL */
	bool		is_gid;			/* the label is a quoted GID, never to be cut */
	const char *state;
	const char *advice;
} PgcTreeLine;

/*
 * Emit the lines in tree order, the root with most waiters first and siblings
 * in the order of the array.  A line that no root leads to is left out.
 */
extern void pgc_emit_tree(PgcRow *row, const PgcTreeLine *lines, int count);

#endif							/* PGC_TREE_ROWS_H */
