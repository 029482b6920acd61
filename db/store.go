// Package db keeps Drover's plans, ledger and jobs in SQLite or, for several servers, in PostgreSQL. Both run the same
// queries.
//
// Reads are methods of both Store and Tx; whatever changes a row is a method of Tx. On either database there is one
// writer at a time, so a transaction must never wait for the cloud, nor start another.
package db

import (
	"context"
	"crypto/rand"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivermigrate"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Store is an open database.
type Store struct {
	Reads
	readers, writer *sql.DB
	queue           riverdriver.Driver[*sql.Tx]
	// lock keeps other servers from a SQLite file. PostgreSQL has none.
	lock *flock.Flock
}

// Open opens a SQLite file, which it creates if need be, or a postgres:// URL, and brings the schema up to date.
func Open(ctx context.Context, source string) (*Store, error) {
	s := &Store{}
	open, name := s.openSQLite, source
	if IsPostgres(source) {
		open, name = s.openPostgres, "the PostgreSQL database" // the URL may hold a password
	}
	if err := open(ctx, source); err != nil {
		return nil, errors.Join(fmt.Errorf("opening %s: %w", name, err), s.Close())
	}
	s.Reads = Reads{s.readers}
	return s, nil
}

// Shared reports whether other servers may be using the database too.
func (s *Store) Shared() bool { return s.lock == nil }

func (s *Store) migrate(ctx context.Context, dialect goose.Dialect) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	ours, err := goose.NewProvider(dialect, s.writer, files, goose.WithGoMigrations(goMigrations()...))
	if err != nil {
		return err
	}
	found, known, err := ours.GetVersions(ctx)
	if err != nil {
		return err
	}
	if found > known {
		return fmt.Errorf("a newer Drover wrote it (schema %d; this one knows %d)", found, known)
	}
	if _, err := ours.Up(ctx); err != nil {
		return err
	}
	rivers, err := rivermigrate.New(s.queue, &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	_, err = rivers.Migrate(ctx, rivermigrate.DirectionUp, nil)
	return err
}

// Close closes the database and lets another server have it.
func (s *Store) Close() (err error) {
	for _, pool := range []*sql.DB{s.readers, s.writer} {
		if pool != nil {
			err = errors.Join(err, pool.Close())
		}
	}
	if s.lock != nil {
		err = errors.Join(err, s.lock.Close())
	}
	return err
}

// Ping fails unless the database can be read, and a write about as large as a job's can be committed. A write begins
// even on a full disk, and a small one may fit where no real one does.
func (s *Store) Ping(ctx context.Context) error {
	const size = 32 << 10
	if _, err := all(ctx, s.Reads, scanText, `select id from probes`); err != nil {
		return err
	}
	return s.Write(ctx, func(tx *Tx) error {
		id := newID()
		// The old row goes last, so that the new one has to find room.
		if err := tx.exec(ctx, `insert into probes (id, padding) values ($1, $2)`, id, strings.Repeat(id, size/len(id))); err != nil {
			return err
		}
		return tx.exec(ctx, `delete from probes where id <> $1`, id)
	})
}

// Queue returns River's view of the database.
func (s *Store) Queue() riverdriver.Driver[*sql.Tx] { return s.queue }

// Tx is a transaction that may write.
type Tx struct {
	Reads
	// SQL lets River's rows commit together with ours.
	SQL *sql.Tx
}

// Write runs change in a transaction, and commits it unless change fails.
func (s *Store) Write(ctx context.Context, change func(*Tx) error) error {
	tx, err := s.writer.BeginTx(ctx, nil)
	if err != nil {
		return failed("writing to", err)
	}
	defer func() { _ = tx.Rollback() }()
	if s.Shared() {
		if _, err := tx.ExecContext(ctx, takeTurn); err != nil {
			return failed("writing to", err)
		}
	}
	if err := change(&Tx{Reads: Reads{tx}, SQL: tx}); err != nil {
		return err
	}
	return failed("writing to", tx.Commit())
}

// Secret returns a random value that is made on first use and kept from then on.
func (s *Store) Secret(ctx context.Context, name string) (value string, created bool, err error) {
	fresh := rand.Text() + rand.Text()
	err = s.Write(ctx, func(tx *Tx) error {
		if err := tx.exec(ctx, `insert into secrets (name, value) values ($1, $2) on conflict do nothing`, name, fresh); err != nil {
			return err
		}
		value, err = one(ctx, tx.Reads, scanText, `select value from secrets where name = $1`, name)
		return err
	})
	return value, err == nil && value == fresh, err
}
