package rawjson

import (
	"strconv"
	"strings"
)

// maxIntegerDigits is the length of the largest uint64.
const maxIntegerDigits = 20

// Int returns a whole number that fits an int64, however it is written:
// 42, 42.0 and 4.2e1 are the same.
func (v Value) Int() (int64, bool) {
	n, err := strconv.ParseInt(v.integerDigits(), 10, 64)
	return n, err == nil
}

// Uint is like [Value.Int] for a uint64.
func (v Value) Uint() (uint64, bool) {
	n, err := strconv.ParseUint(v.integerDigits(), 10, 64)
	return n, err == nil
}

// Fraction returns a number that is not whole, provided that a float64 prints
// back as the same number. Two such numbers compare as their float64s do.
func (v Value) Fraction() (float64, bool) {
	written, ok := parseDecimal(string(v))
	if !ok || written.exponent >= 0 {
		return 0, false
	}
	f, err := strconv.ParseFloat(string(v), 64)
	if err != nil {
		return 0, false
	}
	printed, _ := parseDecimal(strconv.FormatFloat(f, 'e', -1, 64))
	return f, printed == written
}

// integerDigits spells a whole number without point or exponent. It returns ""
// for what is not one, or is too long for any integer type.
func (v Value) integerDigits() string {
	if v.Kind() != '0' {
		return ""
	}
	d, ok := parseDecimal(string(v))
	switch {
	case !ok || d.exponent < 0 || len(d.digits)+d.exponent > maxIntegerDigits:
		return ""
	case d.digits == "":
		return "0"
	}
	return d.sign + d.digits + strings.Repeat("0", d.exponent)
}

// A decimal is digits × 10^exponent with no zero at either end of the digits,
// so that equal numbers are equal structs.
type decimal struct {
	sign, digits string
	exponent     int
}

func parseDecimal(s string) (d decimal, ok bool) {
	if rest, negative := strings.CutPrefix(s, "-"); negative {
		d.sign, s = "-", rest
	}
	if i := strings.IndexAny(s, "eE"); i >= 0 {
		exponent, err := strconv.ParseInt(s[i+1:], 10, 24)
		if err != nil {
			return decimal{}, false
		}
		d.exponent, s = int(exponent), s[:i]
	}
	whole, fraction, _ := strings.Cut(s, ".")
	padded := strings.TrimLeft(whole+fraction, "0")
	if padded == "" {
		return decimal{}, true
	}
	d.digits = strings.TrimRight(padded, "0")
	d.exponent += len(padded) - len(d.digits) - len(fraction)
	return d, true
}
