package terraform

import (
	"bytes"

	"drover/internal/plan"
)

var (
	errTooDeep  = refuse("The file nests more than %d levels deep, the limit for an import.", MaxDepth)
	errTooDense = refuse("The file has more entries than an import takes, which is up to %d resources as Terraform or gcloud writes them.", MaxResources)
	errOutgrown = refuse("The plans would be far larger than the file, which an import does not take. " +
		"Each group gets its own copy of its template, so import fewer groups at a time.")
)

// measureJSON refuses valid JSON that would cost too much to decode. An object takes hundreds of bytes in memory however
// short it is, so a file may have only as many objects and values as a real one of its size. The text of a block is
// copied for each list around it, so that is bounded too.
func measureJSON(text []byte) error {
	var depth, lists, objects, values, copies int
	inText, last := false, byte(0)
	for i := 0; i < len(text) && depth <= MaxDepth; i++ {
		c := text[i]
		copies += lists
		switch {
		case c == '\\':
			i++
		case c == '"':
			inText = !inText
		case inText:
		case c == '{':
			depth, objects = depth+1, objects+1
		case c == '[':
			depth, lists, values = depth+1, lists+1, values+1
		case c == '}':
			depth--
		case c == ']':
			depth, lists = depth-1, lists-1
		case c == ',':
			values++
		case c == 'n' && (last == '[' || last == ','): // a null in a list is read as an empty block
			objects++
		}
		if c > ' ' {
			last = c
		}
	}
	switch {
	case depth > MaxDepth:
		return errTooDeep
	case objects > 10_000+len(text)/60, values > 40_000+len(text)/15, copies > max(80<<20, 10*len(text)):
		return errTooDense
	default:
		return nil
	}
}

// measureYAML does the same by the characters that can begin an entry. The parser holds a whole document as a tree, so
// one document may have only a quarter of them.
func measureYAML(text []byte) error {
	const most = 80 * MaxResources
	all := 0
	for document := range bytes.SplitSeq(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\n---\n")) {
		entries := 1 + 3*bytes.Count(document, []byte(",")) // what stands before a comma may be a whole mapping
		for _, mark := range []string{"\n", "\r", "[", "{", "- ", "? "} {
			entries += bytes.Count(document, []byte(mark))
		}
		all += entries
		if all > most || entries > most/4 {
			return errTooDense
		}
	}
	return nil
}

const (
	// These are about the bytes that a value takes in memory on its way into a plan, beside its text, and that an object
	// takes on top of that.
	valueWeight, objectWeight = 120, 400
	// maxWeight is the most that one resource may weigh. It is past any that a plan could hold.
	maxWeight = 2 * plan.MaxSize
)

// weigh estimates the memory that it takes to carry a value over, or to write a note about each part of it. A note
// repeats the part's path, of which pathLength is known so far.
func weigh(v any, pathLength int) int {
	text, _ := v.(string)
	weight := valueWeight + pathLength + len(text)
	if objectOf(v) != nil {
		weight += objectWeight
	}
	for key, member := range objectOf(v) {
		weight += weigh(member, pathLength+len(key))
	}
	for _, item := range listOf(v) {
		weight += weigh(item, pathLength)
	}
	return weight
}

// checkWeight refuses a resource before any work is spent on it.
func checkWeight(address string, values object) error {
	if weigh(values, len(address)) > maxWeight {
		return refuse("%s has more in it than a plan can hold.", plan.Quote(address))
	}
	return nil
}

// allowance is the weight that an import may still make. A small file could otherwise ask for any amount of memory.
type allowance int

func allowanceFor(text []byte) allowance { return allowance(max(32<<20, 6*len(text))) }

// spend charges for fields and notes, and fails once the allowance is used up.
func (a *allowance) spend(fields any, notes []Note) error {
	*a -= allowance(weigh(fields, 0))
	for _, note := range notes {
		*a -= allowance(2*valueWeight + len(note.Where))
	}
	if *a < 0 {
		return errOutgrown
	}
	return nil
}
