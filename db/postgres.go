package db

import (
	"context"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
)

// Writers take turns, as SQLite makes them, so that a transaction may act on what it has just read. A server that
// freezes in its turn must not stop the others. Servers that start together take turns at migrating. Both locks are the
// schema's own. Nothing outlasts a transaction, so that a pooler such as PgBouncer may stand in between.
const (
	takeTurn = `set local lock_timeout = '10s'; set local idle_in_transaction_session_timeout = '5s';
		select pg_advisory_xact_lock(hashtext(current_schema()), 1)`
	migrateAlone = `set local lock_timeout = 0; set local idle_in_transaction_session_timeout = 0;
		select pg_advisory_xact_lock(hashtext(current_schema()), 2)`
)

// IsPostgres tells the URL of a PostgreSQL database from the path of a SQLite file.
func IsPostgres(source string) bool {
	return strings.HasPrefix(source, "postgres://") || strings.HasPrefix(source, "postgresql://")
}

func (s *Store) openPostgres(ctx context.Context, source string) error {
	config, err := pgx.ParseConfig(source)
	if err != nil {
		return err
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 10 * time.Second
	}
	if config.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement { // a prepared statement would belong to a session
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	const connections = 4
	s.readers, s.writer = stdlib.OpenDB(*config), stdlib.OpenDB(*config)
	s.readers.SetMaxOpenConns(connections)
	s.readers.SetMaxIdleConns(connections)
	s.writer.SetMaxOpenConns(connections)
	s.writer.SetMaxIdleConns(connections)
	s.queue = riverdatabasesql.New(s.writer)

	alone, err := s.readers.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = alone.Rollback() }()
	if _, err := alone.ExecContext(ctx, migrateAlone); err != nil {
		return err
	}
	return s.migrate(ctx, goose.DialectPostgres)
}
