package api_test

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"

	"drover/handlers/api"
)

func TestUsersTextStaysTextInTheCSV(t *testing.T) {
	for value, want := range map[string]string{
		"prod": "prod", "équipe": "équipe", "": "", "a,\"b\"\nc": "a,\"b\"\nc",
		"=1+1": "'=1+1", "+1": "'+1", "-cmd": "'-cmd", "@sum": "'@sum", "\t=1": "'\t=1", "＝1": "'＝1", "007": "'007", "1-2": "'1-2",
	} {
		var file strings.Builder
		if err := api.WriteCostsCSV(&file, []api.Group{{Name: "web", TargetSize: 2, Labels: map[string]string{"team": value}}}); err != nil {
			t.Fatal(err)
		}
		rows, err := csv.NewReader(strings.NewReader(file.String())).ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		cell := func(column string) string { return rows[1][slices.Index(rows[0], column)] }
		if cell("label:team") != want || cell("usd_per_month") != "" || cell("vms") != "2" {
			t.Errorf("%q gave %q", value, rows)
		}
	}
}
