// Package db keeps Drover's plans, ledger and jobs in SQLite.
//
// Reads are methods of both Store and Tx; whatever changes a row is a method of Tx. There is one writer at a time, so a
// transaction must never wait for the cloud, nor start another.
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
	"net/url"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
	_ "modernc.org/sqlite" // the driver
)

//go:embed migrations/*.sql
var migrations embed.FS

// ErrNotFound is returned when the row asked for does not exist.
var ErrNotFound = errors.New("not found")

// ErrInUse is returned by Open when another server has the file.
var ErrInUse = errors.New("another Drover server is using this database")

// Store is an open database, which no other server is using.
type Store struct {
	reads
	readers *sql.DB
	writer  *sql.DB
	lock    *flock.Flock
}

// Open opens or creates a database, readable by its owner alone, and brings its schema up to date.
func Open(ctx context.Context, path string) (*Store, error) {
	s := &Store{}
	if err := s.open(ctx, path); err != nil {
		return nil, errors.Join(fmt.Errorf("opening %s: %w", path, err), s.Close())
	}
	return s, nil
}

func (s *Store) open(ctx context.Context, path string) (err error) {
	if path, err = privateFile(path); err != nil {
		return err
	}
	s.lock = flock.New(path + ".lock")
	if locked, err := s.lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return ErrInUse
	}
	source := "file:" + (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath() + "?_pragma=busy_timeout(5000)"
	if s.writer, err = sql.Open("sqlite", source+"&_pragma=journal_mode(WAL)&_pragma=foreign_keys(1)&_txlock=immediate"); err != nil {
		return err
	}
	s.writer.SetMaxOpenConns(1)
	if err := s.migrate(ctx); err != nil {
		return err
	}
	if s.readers, err = sql.Open("sqlite", source+"&_pragma=query_only(1)"); err != nil {
		return err
	}
	s.readers.SetMaxOpenConns(4)
	s.readers.SetMaxIdleConns(4)
	s.reads = reads{s.readers}
	return nil
}

// privateFile makes sure that the file exists with mode 0600, which SQLite copies to its journal. It returns the path
// without symbolic links, so that two names for one file share one lock.
func privateFile(path string) (string, error) {
	// Closing a file drops the process's locks on it, SQLite's included, so one that exists is not opened.
	file, err := os.OpenFile(filepath.Clean(path), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	if info, err := os.Stat(path); err != nil {
		return "", err
	} else if info.IsDir() {
		return "", errors.New("it is a directory, not a file")
	}
	if err := os.Chmod(path, 0o600); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func (s *Store) migrate(ctx context.Context) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	ours, err := goose.NewProvider(goose.DialectSQLite3, s.writer, files)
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
	rivers, err := rivermigrate.New(s.Queue(), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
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

// Queue returns River's view of the database.
func (s *Store) Queue() riverdriver.Driver[*sql.Tx] { return riversqlite.New(s.writer) }

// Tx is a transaction that may write.
type Tx struct {
	reads
	// SQL lets River's rows commit together with ours.
	SQL *sql.Tx
}

// Write runs change in a transaction, and commits it unless change fails.
func (s *Store) Write(ctx context.Context, change func(*Tx) error) error {
	tx, err := s.writer.BeginTx(ctx, nil)
	if err != nil {
		return fmt.Errorf("starting to write to the database: %w", err)
	}
	defer func() { _ = tx.Rollback() }()
	if err := change(&Tx{reads: reads{tx}, SQL: tx}); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("writing to the database: %w", err)
	}
	return nil
}

// Secret returns a random value that is made on first use and kept from then on.
func (s *Store) Secret(ctx context.Context, name string) (value string, created bool, err error) {
	fresh := rand.Text() + rand.Text()
	err = s.Write(ctx, func(tx *Tx) error {
		if err := tx.exec(ctx, `insert into secrets (name, value) values ($1, $2) on conflict do nothing`, name, fresh); err != nil {
			return err
		}
		value, err = one(ctx, tx.reads, scanText, `select value from secrets where name = $1`, name)
		return err
	})
	return value, err == nil && value == fresh, err
}
