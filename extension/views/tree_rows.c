/*-------------------------------------------------------------------------
 *
 * tree_rows.c
 *	  Drawing the rows of lock_tree, for the present or from a stored graph.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "views/tree_rows.h"
#include "views/valid_text.h"

/*
 * psql's line is to fit in 120 columns.  Its separators take 23, and the five
 * numbers at most 36.  The tree gets what state and advice leave of the rest.
 */
#define TEXT_WIDTH (120 - 23 - 36)

/* Deeper levels are indented no further. */
#define MAX_INDENTED_DEPTH 5

/* A line's place in the forest.  The ints are indexes of lines, or -1. */
typedef struct Place
{
	int			line;
	int			first_child;
	int			next_sibling;
	int			depth;
	int			below;			/* how many descendants it has */
	int			waiters;
} Place;

/* Append "text" on one line, cut to "width" screen columns. */
static void
append_clipped(StringInfo out, const char *text, int width)
{
	int			encoding = pgc_text_encoding();
	int			before_dots = out->len;
	int			used = 0;
	bool		gap = false;

	for (int size; *text !='\0'; text +=size)
	{
		int			columns = pg_encoding_dsplen(encoding, text);

		size = pg_encoding_mblen(encoding, text);
		if (columns < 0 || *text == ' ')
		{
			/* A run of blanks and control characters becomes one space. */
			gap = used > 0;
			continue;
		}

		used += columns + (gap ? 1 : 0);
		if (used > width)
		{
			out->len = before_dots;
			appendStringInfoString(out, "...");
			return;
		}
		if (gap)
			appendStringInfoChar(out, ' ');
		appendBinaryStringInfo(out, text, size);
		gap = false;
		if (used <= width - 3)
			before_dots = out->len;
	}
}

static char *
tree_text(const PgcTreeLine *line, int depth, int width)
{
	StringInfoData out;

	initStringInfo(&out);
	if (depth > 0)
	{
		appendStringInfoSpaces(&out, 2 * (Min(depth, MAX_INDENTED_DEPTH) - 1));
		appendStringInfoString(&out, "-> ");
	}

	/* A GID is of no use unless it is whole. */
	if (line->is_gid)
		appendStringInfoString(&out, line->label);
	else
		append_clipped(&out, line->label, width - out.len);
	return out.data;
}

static int
tree_width(const PgcTreeLine *lines, int count)
{
	size_t		state = strlen("state");
	size_t		advice = strlen("advice");

	for (int i = 0; i < count; i++)
	{
		if (lines[i].state != NULL)
			state = Max(state, strlen(lines[i].state));
		if (lines[i].advice != NULL)
			advice = Max(advice, strlen(lines[i].advice));
	}
	return TEXT_WIDTH - (int) (state + advice);
}

/* The line after this one in its tree, parents first; -1 at the end. */
static int
next_line(const PgcTreeLine *lines, const Place *places, int line)
{
	if (places[line].first_child >= 0)
		return places[line].first_child;
	while (line >= 0 && places[line].next_sibling < 0)
		line = lines[line].parent;
	return line < 0 ? -1 : places[line].next_sibling;
}

/* "order" has room for every line. */
static void
measure_tree(const PgcTreeLine *lines, Place *places, int root, int *order)
{
	int			count = 0;

	for (int i = root; i >= 0; i = next_line(lines, places, i))
	{
		places[i].depth = i == root ? 0 : places[lines[i].parent].depth + 1;
		order[count++] = i;
	}
	while (count > 0)
	{
		int			i = order[--count];

		places[i].waiters = lines[i].waiters >= 0 ? lines[i].waiters : places[i].below;
		if (i != root)
			places[lines[i].parent].below += places[i].below + 1;
	}
}

/* Of several holders of one lock, the one that is blamed has the tree. */
static int
compare_roots(const void *a, const void *b)
{
	const Place *left = a;
	const Place *right = b;

	if (left->waiters != right->waiters)
		return right->waiters - left->waiters;
	return left->below != right->below ? right->below - left->below : left->line - right->line;
}

static void
emit_line(PgcRow *row, const PgcTreeLine *line, const Place *place, int root_pid, int width)
{
	char	   *tree = tree_text(line, place->depth, width);

	CHECK_FOR_INTERRUPTS();
	pgc_row_add(row, Int32GetDatum(root_pid), root_pid != 0);
	pgc_row_add(row, Int32GetDatum(place->depth), true);
	pgc_row_add(row, Int32GetDatum(line->pid), line->pid != 0);
	pgc_row_text(row, tree);
	pgc_row_text(row, line->state);
	pgc_row_add(row, Int32GetDatum(place->waiters), true);
	pgc_row_add(row, Float8GetDatum(rint(line->wait_time)), line->wait_time >= 0);
	pgc_row_text(row, line->advice);
	pgc_row_emit(row);
	pfree(tree);
}

void
pgc_emit_tree(PgcRow *row, const PgcTreeLine *lines, int count)
{
	int			width = tree_width(lines, count);
	Place	   *places = palloc0(sizeof(Place) * count);
	Place	   *roots = palloc(sizeof(Place) * count);
	int		   *order = palloc(sizeof(int) * count);
	int			nroots = 0;

	for (int i = 0; i < count; i++)
	{
		places[i].line = i;
		places[i].first_child = places[i].next_sibling = -1;
	}
	for (int i = count - 1; i >= 0; i--)
	{
		if (lines[i].parent < 0 || lines[i].parent >= count)
			continue;
		places[i].next_sibling = places[lines[i].parent].first_child;
		places[lines[i].parent].first_child = i;
	}
	for (int i = 0; i < count; i++)
	{
		if (lines[i].parent >= 0)
			continue;
		measure_tree(lines, places, i, order);
		roots[nroots++] = places[i];
	}
	qsort(roots, nroots, sizeof(Place), compare_roots);

	for (const Place *root = roots; root < roots + nroots; root++)
	{
		for (int i = root->line; i >= 0; i = next_line(lines, places, i))
			emit_line(row, &lines[i], &places[i], lines[root->line].pid, width);
	}
	pfree(order);
	pfree(roots);
	pfree(places);
}
