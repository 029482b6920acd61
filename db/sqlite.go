package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver/riversqlite"
)

func sqliteSource(path, options string) string {
	return "file:" + (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath() + "?_pragma=busy_timeout(5000)&" + options
}

func (s *Store) openSQLite(ctx context.Context, path string) (err error) {
	if err := createPrivate(path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// Two names for one file must share one lock.
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return err
	}
	if s.readers, err = openOurs(ctx, path); err != nil {
		return err
	}
	s.readers.SetMaxOpenConns(4)
	s.readers.SetMaxIdleConns(4)
	s.lock = flock.New(path + ".lock")
	if locked, err := s.lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return ErrInUse
	}
	if err := os.Chmod(path, 0o600); err != nil { // SQLite gives its journal the same mode
		return err
	}
	if s.writer, err = sql.Open("sqlite", sqliteSource(path, "_pragma=journal_mode(WAL)&_pragma=foreign_keys(1)&_txlock=immediate")); err != nil {
		return err
	}
	s.writer.SetMaxOpenConns(1)
	s.queue = riversqlite.New(s.writer)
	return s.migrate(ctx, goose.DialectSQLite3)
}

// createPrivate makes an empty file that only its owner can read. It never opens one that exists, since closing that
// would drop the process's locks on it, SQLite's included.
func createPrivate(path string) error {
	file, err := os.OpenFile(filepath.Clean(path), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// openOurs opens a file for reading, unless it holds something other than Drover's tables.
func openOurs(ctx context.Context, path string) (*sql.DB, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if info.IsDir() {
		return nil, errors.New("it is a directory, not a file")
	}
	pool, err := sql.Open("sqlite", sqliteSource(path, "_pragma=query_only(1)"))
	if err != nil {
		return nil, err
	}
	var foreign bool
	err = pool.QueryRowContext(ctx, `select exists (select 1 from sqlite_master where tbl_name not in ('goose_db_version', 'sqlite_sequence'))
		and not exists (select 1 from sqlite_master where name = 'revisions')`).Scan(&foreign)
	if err == nil && foreign {
		err = errors.New("it is another program's database")
	}
	if err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	return pool, nil
}

// Backup writes a consistent copy of a SQLite database, which a server may be using, to a file that does not exist yet.
func Backup(ctx context.Context, path, copyPath string) (err error) {
	source, err := openOurs(ctx, path)
	if err != nil {
		return fmt.Errorf("opening %s: %w", path, err)
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	if err := createPrivate(copyPath); err != nil {
		return err
	}
	absolute, err := filepath.Abs(copyPath) // so that SQLite cannot take the name for a URI
	if err == nil {
		_, err = source.ExecContext(ctx, `pragma query_only = 0; vacuum into $1`, absolute)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("writing %s: %w", copyPath, err), os.Remove(copyPath))
	}
	return nil
}
