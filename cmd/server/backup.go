package main

import (
	"context"
	"fmt"

	"drover/db"
)

func backupCommand(f *flags) action {
	source := f.String("db", "drover.db", "The SQLite `file` to copy")
	return func(ctx context.Context, t *terminal, arguments []string) error {
		if db.IsPostgres(*source) {
			return usageError("it copies SQLite files; back PostgreSQL up with pg_dump")
		}
		if err := db.Backup(ctx, *source, arguments[0]); err != nil {
			return err
		}
		fmt.Fprintf(t.out, "Wrote %s. It holds Drover's secrets and your plans, so keep it private.\n", arguments[0])
		return nil
	}
}
