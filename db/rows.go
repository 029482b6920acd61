package db

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"drover/internal/plan"
)

// Reads holds the queries that change nothing. A function that takes it works both in a transaction and outside one.
type Reads struct {
	from interface {
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	}
}

// all returns every row of a query.
func all[T any](ctx context.Context, r Reads, scan func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	rows, err := r.from.QueryContext(ctx, query, storable(args)...)
	if err != nil {
		return nil, failed("querying", err)
	}
	defer func() { _ = rows.Close() }()
	var found []T
	for rows.Next() {
		value, err := scan(rows)
		if err != nil {
			return nil, fmt.Errorf("reading a stored %T: %w", value, err)
		}
		found = append(found, value)
	}
	return found, failed("querying", rows.Err())
}

// one returns the first row of a query, or ErrNotFound.
func one[T any](ctx context.Context, r Reads, scan func(*sql.Rows) (T, error), query string, args ...any) (T, error) {
	found, err := all(ctx, r, scan, query, args...)
	if err == nil && len(found) == 0 {
		err = ErrNotFound
	}
	if err != nil {
		var none T
		return none, err
	}
	return found[0], nil
}

// first is one for a row that callers want a pointer to.
func first[T any](ctx context.Context, r Reads, scan func(*sql.Rows) (T, error), query string, args ...any) (*T, error) {
	value, err := one(ctx, r, scan, query, args...)
	if err != nil {
		return nil, err
	}
	return &value, nil
}

// tally returns the rows of a query for a key and its count.
func tally[K comparable](ctx context.Context, r Reads, query string, args ...any) (map[K]int, error) {
	counts := map[K]int{}
	_, err := all(ctx, r, func(rows *sql.Rows) (key K, err error) {
		var count int
		err = rows.Scan(&key, &count)
		counts[key] = count
		return key, err
	}, query, args...)
	return counts, err
}

func (tx *Tx) exec(ctx context.Context, statement string, args ...any) error {
	_, err := tx.SQL.ExecContext(ctx, statement, storable(args)...)
	return failed("writing to", err)
}

// storable replaces what PostgreSQL refuses in text: NUL and bytes that are not UTF-8. Documents never hold either,
// since JSON escapes them.
func storable(args []any) []any {
	clean := slices.Clone(args)
	for i, arg := range args {
		if value := reflect.ValueOf(arg); value.Kind() == reflect.String {
			clean[i] = strings.ReplaceAll(strings.ToValidUTF8(value.String(), "\uFFFD"), "\x00", "\uFFFD")
		}
	}
	return clean
}

// change runs a statement that must touch a row, and returns ErrNotFound if it touches none.
func (tx *Tx) change(ctx context.Context, statement string, args ...any) error {
	_, err := one(ctx, tx.Reads, func(*sql.Rows) (bool, error) { return true, nil }, statement+" returning 1", args...)
	return err
}

func scanText(rows *sql.Rows) (text string, err error) {
	err = rows.Scan(&text)
	return text, err
}

func scanJSON[T any](rows *sql.Rows) (value T, err error) {
	err = rows.Scan(asJSON(&value))
	return value, err
}

// newID returns an id that sorts after those made before it.
func newID() string { return uuid.Must(uuid.NewV7()).String() }

func now() int64 { return time.Now().UnixMilli() }

// instant scans Unix milliseconds into a time. 0 is the zero time.
type instant struct{ to *time.Time }

func (i instant) Scan(value any) error {
	millis, ok := value.(int64)
	if !ok {
		return fmt.Errorf("a time is stored as %T", value)
	}
	if millis != 0 {
		*i.to = time.UnixMilli(millis)
	}
	return nil
}

// document scans a stored plan.
type document struct{ to **plan.Plan }

func (d document) Scan(value any) error {
	text, _ := value.(string)
	*d.to = &plan.Plan{}
	return (*d.to).UnmarshalJSON([]byte(text))
}

// jsonColumn stands for a value in a column that holds JSON, as an argument or as the target of a scan.
type jsonColumn[T any] struct{ value *T }

func asJSON[T any](value *T) jsonColumn[T] { return jsonColumn[T]{value} }

func (j jsonColumn[T]) Value() (driver.Value, error) {
	text, err := json.Marshal(j.value)
	return string(text), err
}

func (j jsonColumn[T]) Scan(value any) error {
	text, _ := value.(string)
	return json.Unmarshal([]byte(text), j.value)
}
