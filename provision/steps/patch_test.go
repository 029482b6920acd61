package steps

import (
	"maps"
	"slices"
	"testing"
)

func selections(members string) string {
	return `{"instanceFlexibilityPolicy":{"instanceSelections":{` + members + `}}}`
}

func TestMergePatchIsSpeltAsGoogleWantsIt(t *testing.T) {
	for _, c := range [][3]string{
		{`{"a":1}`, `{"a":1}`, `{}`},
		{`{"a":1,"b":2}`, `{"a":3}`, `{"a":3,"b":null}`},
		{`{"list":[1]}`, `{}`, `{"list":[]}`},
		{`{"inner":{"a":1,"b":2}}`, `{"inner":{"a":1}}`, `{"inner":{"b":null}}`},
		{`{"inner":{"a":1}}`, `{}`, `{"inner":null}`},
		{`{"updatePolicy":{"type":"PROACTIVE"}}`, `{}`, `{"updatePolicy":{"type":null}}`},
		{`{}`, `{"updatePolicy":{"maxSurge":{"percent":20}}}`, `{"updatePolicy":{"maxSurge":{"fixed":null,"percent":20}}}`},
		{`{"allInstancesConfig":{"properties":{"labels":{"a":"b"}}}}`, `{}`, `{"allInstancesConfig":{"properties":{"labels":{"a":null}}}}`},
		{selections(`"a":{"machineTypes":["x"],"rank":1},"b":{"rank":2}`), selections(`"a":{"machineTypes":["x"],"rank":3},"b":{"rank":2}`),
			selections(`"a":{"machineTypes":["x"],"rank":3}`)},
		{selections(`"a":{"machineTypes":["x"],"rank":1}`), selections(`"a":{"machineTypes":["x"]}`), selections(`"a":{"machineTypes":["x"],"rank":null}`)},
		{selections(`"a":{"rank":1},"b":{"rank":2}`), selections(`"a":{"rank":1}`), selections(`"b":null`)},
		{selections(`"a":{"rank":1}`), `{}`, selections(`"a":null`)},
	} {
		if got := string(MergePatch([]byte(c[0]), []byte(c[1])).JSON()); got != c[2] {
			t.Errorf("from %s to %s: got %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

func TestMergingKeepsWhatOthersAdded(t *testing.T) {
	live, was, is := map[string]int{"theirs": 1, "dropped": 1, "edited by them": 2}, map[string]int{"dropped": 1, "edited by them": 1}, map[string]int{"added": 1, "edited by them": 1}
	if got := MergeMap(live, was, is); !maps.Equal(got, map[string]int{"theirs": 1, "added": 1, "edited by them": 2}) {
		t.Errorf("got %v", got)
	}
	if got := MergeSet([]string{"theirs", "dropped"}, []string{"dropped"}, []string{"added"}); !slices.Equal(got, []string{"theirs", "added"}) {
		t.Errorf("got %v", got)
	}
}
