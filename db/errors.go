package db

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// ErrNotFound is returned when the row asked for does not exist.
var ErrNotFound = errors.New("not found")

// ErrInUse is returned by Open when another server has the file.
var ErrInUse = errors.New("another Drover server is using this database")

// UnavailableError is a fault of the database's surroundings, which its operator can mend.
type UnavailableError struct {
	// Cause is a sentence that is safe to show.
	Cause string
	err   error
}

func (e *UnavailableError) Error() string { return fmt.Sprintf("%s (%v)", e.Cause, e.err) }
func (e *UnavailableError) Unwrap() error { return e.err }

const (
	diskFull    = "The database's disk is full."
	lockedOut   = "Another program has locked the database."
	notWritable = "The database cannot be written."
	unreachable = "The database cannot be reached."
)

var (
	sqliteCauses = map[int]string{
		sqlite3.SQLITE_FULL: diskFull, sqlite3.SQLITE_BUSY: lockedOut, sqlite3.SQLITE_READONLY: notWritable, sqlite3.SQLITE_IOERR: notWritable,
		sqlite3.SQLITE_CANTOPEN: unreachable,
	}
	postgresCauses = map[string]string{"53100": diskFull, "55P03": lockedOut, "25006": notWritable, "57P01": unreachable, "57P02": unreachable}
)

// failed wraps a driver's error, if there is one.
func failed(doing string, err error) error {
	cause := ""
	if fault, ok := errors.AsType[*sqlite.Error](err); ok {
		cause = sqliteCauses[fault.Code()&0xff] // the rest of a code only refines it
	} else if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		cause = unreachable
	} else if fault, ok := errors.AsType[*pgconn.PgError](err); ok {
		cause = postgresCauses[fault.Code]
	} else if connectionLost(err) {
		cause = unreachable
	}
	switch {
	case err == nil:
		return nil
	case cause != "":
		return &UnavailableError{Cause: cause, err: err}
	default:
		return fmt.Errorf("%s the database: %w", doing, err)
	}
}

// connectionLost reports whether PostgreSQL went away in the middle of a statement.
func connectionLost(err error) bool {
	_, broken := errors.AsType[*net.OpError](err)
	return broken || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, driver.ErrBadConn)
}
