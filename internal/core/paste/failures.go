package paste

import "github.com/toolwicket/toolwicket/internal/core/fault"

// Failures of a paste. One that is too long, or would expand too far, is
// [fault.TooLarge].
const (
	EmptyPaste      fault.Code = "empty_paste"
	BadSyntax       fault.Code = "bad_syntax"
	DuplicateServer fault.Code = "duplicate_server"
	BadAddress      fault.Code = "bad_address"
	NoServer        fault.Code = "no_server"
)

// These take positions, never text or a parser's error, which quotes its input.

func emptyPaste() error {
	return fault.New(EmptyPaste, "The paste is empty.").
		Then("Paste a server's address, config or install command.")
}

func noServer() error {
	return fault.New(NoServer, "The paste holds no server's address or command.").
		Then("Copy only the address (with its https://), the config or the install command from the provider's docs.")
}

func tooLong(limitMiB int) error {
	return fault.New(fault.TooLarge, "The text is longer than %d MiB.", limitMiB).
		Then("Paste only the part that lists the servers.")
}

func expandsTooFar(at position) error {
	return fault.New(fault.TooLarge, "The references at %s expand to too much text.", at).
		Then("Write the values out in their place.")
}

func notText(at position) error {
	return fault.New(BadSyntax, "The text at %s is not UTF-8.", at).
		Then("Save the file as UTF-8 and try again.")
}

func tooDeep(at position) error {
	return fault.New(BadSyntax, "The config nests more than %d levels deep at %s.", maxDepth, at).
		Then("Paste only the part that lists the servers.")
}

func brokenJSON(at position) error {
	return fault.New(BadSyntax, "The JSON is broken at %s.", at).
		Then(`Look there for a missing comma, quote or bracket, a single \ in a string, or a "..." left from the docs.`)
}

func unfinishedJSON(at position) error {
	return fault.New(BadSyntax, "The JSON stops short at %s.", at).
		Then("Copy it again, through its last closing brace.")
}

// In a paste, broken TOML and YAML count as holding no server: unlike JSON,
// nothing sets them apart from prose for certain.

func brokenTOML(code fault.Code, at position) error {
	return fault.New(code, "The TOML is broken at %s.", at).
		Then("Look there for a missing quote, bracket or equals sign.")
}

func brokenYAML(at position) error {
	return fault.New(NoServer, "The YAML is broken at %s.", at).
		Then("Indent with spaces alone, and put quotes around a value that starts with a symbol or holds a colon.")
}

func brokenCommand(at position) error {
	return fault.New(BadSyntax, "The command is broken at %s.", at).
		Then("Close the quote that opens there, or put quotes around the value.")
}

func brokenLink(at position) error {
	return fault.New(BadSyntax, "The install link at %s is cut short or damaged.", at).
		Then("Copy the whole link again, or paste the config instead.")
}

func badAddress(at position) error {
	return fault.New(BadAddress, "The server at %s has an address that is not http or https.", at).
		Then("Give it an address like https://mcp.example.com/mcp, or remove it.")
}

func duplicateServer(first, second position) error {
	return fault.New(DuplicateServer, "The server at %s has the same name as the one at %s.", second, first).
		Then("Rename or remove one of them.")
}
