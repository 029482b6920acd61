package fleet

// explain puts one of Google's errors in plain words.
func (g *Group) explain(f failure) Problem {
	return Problem{Kind: Refused, Code: f.code, Message: f.message, Title: "Google refuses", Cause: f.message, Next: "The group keeps trying."}
}
