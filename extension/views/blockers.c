/*-------------------------------------------------------------------------
 *
 * blockers.c
 *	  The rows of the blockers view.
 *
 * The order is made here, since a sort in the view could need a catalog that is
 * locked.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sys/socket.h>

#include "common/ip.h"
#include "inspect/secrets.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"
#include "views/object_text.h"
#include "views/remedy.h"
#include "views/result_row.h"
#include "views/text_encoding.h"

/* A root, and the waits that are blamed on it.  Times are in milliseconds. */
typedef struct Root
{
	int			group;
	double		longest_wait;
	double		total_wait;
} Root;

PG_FUNCTION_INFO_V1(pgc_blockers_view);

static Root
weigh_root(const PgcIncident *incident, int group)
{
	Root		root = {.group = group};

	for (int i = group; i != PGC_NONE; i = pgc_tree_next(incident->nodes, i))
	{
		const PgcWaiter *waiter = pgc_incident_wait(incident, i);
		double		time = waiter != NULL ? Max(pgc_graph_wait_time(incident->graph, waiter), 0) : 0;

		root.longest_wait = Max(root.longest_wait, time);
		root.total_wait += time;
	}
	return root;
}

static int
compare_roots(const void *a, const void *b)
{
	const Root *left = a;
	const Root *right = b;

	if (left->total_wait != right->total_wait)
		return left->total_wait < right->total_wait ? 1 : -1;
	return left->group - right->group;
}

/* As pg_stat_activity does it.  A Unix socket has no address. */
static void
put_address(PgcRow *row, const SockAddr *address, bool visible)
{
	int			family = address->addr.ss_family;
	char		host[NI_MAXHOST];

	if (!visible || (family != AF_INET && family != AF_INET6) ||
		pg_getnameinfo_all(&address->addr, (int) address->salen, host, sizeof(host), NULL, 0, NI_NUMERICHOST) != 0)
	{
		pgc_row_add(row, (Datum) 0, false);
		return;
	}
	clean_ipv6_addr(family, host);
	pgc_row_add(row, DirectFunctionCall1(inet_in, CStringGetDatum(host)), true);
}

static void
put_identity(PgcRow *row, PgcReader *reader, const PgcSession *session, bool visible)
{
	bool		prepared = session->kind == PGC_KIND_PREPARED;
	const char *gid = pgc_text(reader, session->gid, session->dbid);

	pgc_row_add(row, Int32GetDatum(session->pid), session->pid != 0);
	pgc_row_text(row, prepared && gid == NULL ? "" : gid);
	pgc_row_name(row, pgc_database_name(reader, session->dbid, InvalidTransactionId));
	pgc_row_name(row, pgc_role_name(reader, session->userid, InvalidTransactionId));
	pgc_row_text(row, prepared ? NULL : pgc_valid_text(session->application_name));
	put_address(row, &session->client_addr, visible);
}

/* The lock by which the root holds up most sessions */
static const PgcTarget *
main_target(const PgcIncident *incident, int root)
{
	return &pgc_incident_wait(incident, incident->nodes[root].main_child)->target;
}

static void
emit_root(PgcRow *row, PgcReader *reader, const PgcIncident *incident, const Root *root)
{
	const PgcParty *party = &incident->parties[root->group];
	const PgcSession *session = &party->session;
	const PgcTarget *target = main_target(incident, root->group);
	Oid			waiter_role = incident->parties[incident->nodes[root->group].main_child].session.userid;
	bool		prepared = session->kind == PGC_KIND_PREPARED;
	bool		visible = pgc_may_see(reader, session->userid);
	int64		idle_us = pgc_idle_us(session, incident->graph->taken_at);
	PgcRemedy	remedy = pgc_remedy(reader, incident, root->group);

	pgc_hide_secrets(party->query);
	put_identity(row, reader, session, visible);
	pgc_row_text(row, prepared ? "prepared" : visible ? pgc_state_name(session->state) : NULL);
	pgc_row_text(row, visible ? pgstat_get_wait_event(session->wait_event_info) : NULL);
	pgc_row_add(row, TimestampTzGetDatum(session->xact_start), (visible || prepared) && session->xact_start != 0);
	pgc_row_time(row, idle_us, visible && idle_us >= 0);
	pgc_row_text(row, !target->is_private || pgc_may_see(reader, waiter_role) ?
				 pgc_object_text(reader, target, InvalidTransactionId) : NULL);
	pgc_row_text(row, visible ? pgc_text(reader, party->lock_query->text, session->dbid) : NULL);
	pgc_row_text(row, visible ? pgc_text(reader, party->query, session->dbid) : NULL);
	pgc_row_add(row, Int32GetDatum(party->waiters), true);
	pgc_row_add(row, Float8GetDatum(root->longest_wait), true);
	pgc_row_text(row, remedy.advice);
	pgc_row_text(row, remedy.command);
	pgc_row_text(row, visible || prepared ? pgc_kind_name(session->kind) : NULL);
	pgc_row_add(row, Float8GetDatum(root->total_wait), true);
	pgc_row_emit(row);
}

Datum
pgc_blockers_view(PG_FUNCTION_ARGS)
{
	PgcReader  *reader;
	PgcIncident incident;
	PgcRow		row;
	Root	   *roots;
	int			nroots = 0;

	pgc_row_init(&row, fcinfo,
				 "int4 text name name text inet text text timestamptz float8 "
				 "text text text int4 float8 text text text float8");
	reader = pgc_reader_begin();
	incident = pgc_incident_snapshot();

	roots = palloc(sizeof(Root) * incident.graph->ngroups);
	for (int i = 0; i < incident.graph->ngroups; i++)
	{
		if (incident.nodes[i].parent != PGC_NONE || incident.nodes[i].main_child == PGC_NONE ||
			incident.parties[i].verdict == PGC_ROOT_GONE)
			continue;
		roots[nroots++] = weigh_root(&incident, i);
		pgc_expect_relation(reader, main_target(&incident, i)->dbid, main_target(&incident, i)->relid);
	}
	qsort(roots, nroots, sizeof(Root), compare_roots);

	for (int i = 0; i < nroots; i++)
		emit_root(&row, reader, &incident, &roots[i]);
	pgc_reader_end(reader);
	return (Datum) 0;
}
