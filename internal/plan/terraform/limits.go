package terraform

import "bytes"

var (
	errTooDeep  = refuse("The file nests more than %d levels deep, the limit for an import.", MaxDepth)
	errTooDense = refuse("The file has more entries than an import takes, which is up to %d resources as Terraform or gcloud writes them.", MaxResources)
)

// measureJSON refuses valid JSON that would cost too much to decode. An object takes hundreds of bytes in memory however
// short it is, so a file may have only as many objects and values as a real one of its size.
func measureJSON(text []byte) error {
	depth, objects, values, inText := 0, 0, 0, false
	for i := 0; i < len(text) && depth <= MaxDepth; i++ {
		c := text[i]
		switch {
		case c == '\\':
			i++
		case c == '"':
			inText = !inText
		case inText:
		case c == '{':
			depth, objects = depth+1, objects+1
		case c == '[':
			depth, values = depth+1, values+1
		case c == '}' || c == ']':
			depth--
		case c == ',':
			values++
		}
	}
	switch {
	case depth > MaxDepth:
		return errTooDeep
	case objects > 30_000+len(text)/60 || values > 100_000+len(text)/15:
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
		entries := 1
		for _, mark := range []string{"\n", "\r", ",", "[", "{", "- ", "? "} {
			entries += bytes.Count(document, []byte(mark))
		}
		if all += entries; all > most || entries > most/4 {
			return errTooDense
		}
	}
	return nil
}
