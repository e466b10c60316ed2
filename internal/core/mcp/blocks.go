package mcp

// MapArray replaces the elements of one of o's arrays for which f returns
// something. If it replaces none, it returns o itself.
func MapArray(o Object, name string, f func(element Object) []byte) Object {
	if o.Get(name) == nil {
		return o
	}
	elements, _ := Elements(o.Get(name))
	changed := false
	for i, raw := range elements {
		element, _ := ParseObject(raw)
		if replacement := f(element); replacement != nil {
			elements[i], changed = replacement, true
		}
	}
	if !changed {
		return o
	}
	return o.With(NewMember(name, Array(elements...)))
}

// mapBlocks is MapArray for the content of a tool's result or of a prompt.
func mapBlocks(result Object, f func(block Object) []byte) Object {
	return MapArray(MapArray(result, "content", f), "messages", func(message Object) []byte {
		return replace(message, "content", f(message.Object("content")))
	})
}

// replace returns o with another value for a member, or nil if there is none.
func replace(o Object, name string, value []byte) []byte {
	if value == nil {
		return nil
	}
	return o.With(NewMember(name, value)).Append(nil)
}

// MapURIs renames the resources that a result holds or links to. If that
// changes none, it returns result itself.
func MapURIs(result Object, rename func(uri string) string) Object {
	renamed := func(o Object) []byte {
		if uri := o.String("uri"); uri != "" {
			if to := rename(uri); to != uri {
				return replace(o, "uri", AppendString(nil, to))
			}
		}
		return nil
	}
	return mapBlocks(MapArray(result, "contents", renamed), func(block Object) []byte {
		switch block.String("type") {
		case "resource_link":
			return renamed(block)
		case "resource":
			return replace(block, "resource", renamed(block.Object("resource")))
		}
		return nil
	})
}
