package collect

import (
	"maps"
	"reflect"
	"strings"
	"testing"
)

func TestLists(t *testing.T) {
	type word string
	for name, c := range map[string]struct{ got, want []string }{
		"Map":               {Map([]string{"b", "a"}, strings.ToUpper), []string{"B", "A"}},
		"Map of nothing":    {Map([]string{}, strings.ToUpper), nil},
		"Strings":           {Strings([]word{"b", "a"}), []string{"b", "a"}},
		"AppendNew":         {AppendNew([]string{"b"}, "a"), []string{"b", "a"}},
		"AppendNew, listed": {AppendNew([]string{"b", "a"}, "b"), []string{"b", "a"}},
		"Minus":             {Minus([]string{"c", "b", "a", "b"}, []string{"b", "d"}), []string{"c", "a"}},
		"SortedSet":         {SortedSet([]string{"c", "a"}, []string{"b", "a"}), []string{"a", "b", "c"}},
		"KeysOf":            {KeysOf(map[string]int{"c": 1, "a": 1}, map[string]int{"b": 2, "a": 2}), []string{"a", "b", "c"}},
	} {
		if !reflect.DeepEqual(c.got, c.want) {
			t.Errorf("%s: got %#v, want %#v", name, c.got, c.want)
		}
	}
}

func TestFindReturnsTheFirstMatch(t *testing.T) {
	even := func(n int) bool { return n%2 == 0 }
	if n, found := Find([]int{1, 4, 2}, even); n != 4 || !found {
		t.Errorf("got %d, %t", n, found)
	}
	if n, found := Find([]int{1, 3}, even); n != 0 || found {
		t.Errorf("without a match: got %d, %t", n, found)
	}
}

func TestMergeChangesOnlyWhatDiffers(t *testing.T) {
	live := map[string]string{"theirs": "x", "respelt": "live", "changed": "live", "dropped": "live"}
	was := map[string]string{"respelt": "a", "changed": "a", "dropped": "a"}
	is := map[string]string{"respelt": "A", "changed": "b", "added": "b"}
	want := map[string]string{"theirs": "x", "respelt": "live", "changed": "b", "added": "b"}
	if got := Merge(live, was, is, strings.EqualFold); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if live["dropped"] != "live" {
		t.Error("the live map was changed")
	}
}
