package db

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"

	"github.com/pressly/goose/v3"
)

// goMigrations rewrite stored JSON, for which SQLite and PostgreSQL have no functions in common. Like any migration they
// name no type that may change.
func goMigrations() []*goose.Migration {
	return []*goose.Migration{
		goose.NewGoMigration(3, &goose.GoFunc{RunTx: migrateSteps}, nil),
		goose.NewGoMigration(4, &goose.GoFunc{RunTx: migrateRequests}, nil),
	}
}

// members is a JSON object whose values are left as they are.
type members map[string]json.RawMessage

// texts returns the rows of a query whose columns are all text.
func texts(ctx context.Context, tx *sql.Tx, query string, args ...any) ([][]string, error) {
	return all(ctx, Reads{tx}, func(rows *sql.Rows) ([]string, error) {
		columns, err := rows.Columns()
		row, targets := make([]string, len(columns)), make([]any, len(columns))
		for i := range row {
			targets[i] = &row[i]
		}
		return row, errors.Join(err, rows.Scan(targets...))
	}, query, args...)
}

// execAll runs statements that take the same arguments.
func execAll(ctx context.Context, tx *sql.Tx, args []any, statements ...string) error {
	for _, statement := range statements {
		if _, err := tx.ExecContext(ctx, statement, args...); err != nil {
			return err
		}
	}
	return nil
}
