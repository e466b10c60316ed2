package store

import (
	"database/sql"
	"database/sql/driver"
)

// Optional is a column that may refer to another row. Empty is stored as NULL.
type Optional string

// Value implements [driver.Valuer].
func (o Optional) Value() (driver.Value, error) {
	return sql.NullString{String: string(o), Valid: o != ""}.Value()
}

// Scan implements [sql.Scanner].
func (o *Optional) Scan(column any) error {
	var text sql.NullString
	err := text.Scan(column)
	*o = Optional(text.String)
	return err
}
