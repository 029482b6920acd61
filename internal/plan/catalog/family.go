package catalog

import (
	_ "embed"
	"strings"
	"sync"
	"time"

	"drover/internal/collect"
)

// Family is one of Google's public image families.
type Family struct {
	Project, Name, Architecture string
	// SizeGB is 0 where unknown.
	SizeGB int
	// Ends is the day on which support ends, or zero for a rolling release.
	Ends time.Time
	// NotOn holds the series, or the starts of machine types' names, that it does not support.
	NotOn []string
}

// Ended reports whether the family is out of support.
func (f Family) Ended(now time.Time) bool { return !f.Ends.IsZero() && now.After(f.Ends) }

//go:embed families.csv
var familiesCSV string

// Families returns the public families, newest release first within each system. The list is shared.
var Families = sync.OnceValue(func() (all []Family) {
	for _, row := range rows(familiesCSV) {
		ends, _ := time.Parse(time.DateOnly, row[4])
		if month, err := time.Parse("2006-01", row[4]); err == nil {
			ends = month.AddDate(0, 1, -1)
		}
		all = append(all, Family{row[0], row[1], row[2], number(row[3]), ends, strings.Fields(row[5])})
	}
	return all
})

// FamilyNamed finds a public family. An empty project stands for any.
func FamilyNamed(project, name string) (Family, bool) {
	return collect.Find(Families(), func(f Family) bool { return f.Name == name && (project == "" || project == f.Project) })
}
