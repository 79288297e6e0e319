package script

import (
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"

	lua "github.com/yuin/gopher-lua"
)

func (m *machine) mathLibrary() library {
	lib := library{
		"random": m.random,
		"randomseed": func(l *lua.LState) int {
			m.seed = seeded | uint64(uint32(intArg(l, 1)))<<16 | 0x330e
			return 0
		},
		"frexp": func(l *lua.LState) int {
			fraction, exponent := math.Frexp(numberArg(l, 1))
			return results(l, lua.LNumber(fraction), lua.LNumber(exponent))
		},
		"modf": func(l *lua.LState) int {
			whole, fraction := math.Modf(numberArg(l, 1))
			return results(l, lua.LNumber(whole), lua.LNumber(fraction))
		},
		"ldexp": func(l *lua.LState) int { return results(l, lua.LNumber(math.Ldexp(numberArg(l, 1), intArg(l, 2)))) },
		"max":   fold(numberArg, math.Max),
		"min":   fold(numberArg, math.Min),
	}
	for name, fn := range map[string]func(float64) float64{
		"abs": math.Abs, "ceil": math.Ceil, "floor": math.Floor, "sqrt": math.Sqrt,
		"exp": math.Exp, "log": math.Log, "log10": log10,
		"sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "asin": math.Asin, "acos": math.Acos, "atan": math.Atan,
		"sinh": math.Sinh, "cosh": math.Cosh, "tanh": math.Tanh,
		"deg": func(x float64) float64 { return x / (math.Pi / 180) },
		"rad": func(x float64) float64 { return x * (math.Pi / 180) },
	} {
		lib[name] = func(l *lua.LState) int { return results(l, lua.LNumber(fn(numberArg(l, 1)))) }
	}
	for name, fn := range map[string]func(a, b float64) float64{
		"atan2": math.Atan2, "fmod": math.Mod, "mod": math.Mod, "pow": math.Pow,
	} {
		lib[name] = func(l *lua.LState) int { return results(l, lua.LNumber(fn(numberArg(l, 1), numberArg(l, 2)))) }
	}
	return lib
}

// log10 is exact for powers of ten, as C's is and Go's is not.
func log10(x float64) float64 {
	result := math.Log10(x)
	if whole := math.Round(result); isFinite(whole) && math.Pow10(int(whole)) == x {
		return whole
	}
	return result
}

// fold combines all the arguments, of which there is at least one.
func fold[N int32 | float64](arg func(*lua.LState, int) N, combine func(a, b N) N) lua.LGFunction {
	return func(l *lua.LState) int {
		result := arg(l, 1)
		for i := 2; i <= l.GetTop(); i++ {
			result = combine(result, arg(l, i))
		}
		return results(l, lua.LNumber(result))
	}
}

// seeded marks machine.seed as set. Its low 48 bits are the state of POSIX's
// lrand48, so that a seed gives the numbers that it gives in Redis.
const seeded = 1 << 63

func (m *machine) random(l *lua.LState) int {
	r := rand.Float64()
	if m.seed != 0 {
		m.seed = seeded | (m.seed*0x5deece66d+0xb)&(1<<48-1)
		r = float64((m.seed&^seeded>>17)%math.MaxInt32) / math.MaxInt32
	}
	low, top := 1, l.GetTop()
	switch top {
	case 0:
		return results(l, lua.LNumber(r))
	case 1:
	case 2:
		low = intArg(l, 1)
	default:
		l.RaiseError("wrong number of arguments")
	}
	high := intArg(l, top)
	if low > high {
		argError(l, top, "interval is empty")
	}
	return results(l, lua.LNumber(math.Floor(r*float64(high-low+1))+float64(low)))
}

// bitArg rounds to even and wraps to 32 bits: adding 2^52 + 2^51 leaves the
// result in the low bits of the mantissa.
func bitArg(l *lua.LState, n int) int32 {
	return int32(math.Float64bits(numberArg(l, n) + (1<<52 + 1<<51)))
}

func bitLibrary() library {
	lib := library{
		"tobit": func(l *lua.LState) int { return results(l, lua.LNumber(bitArg(l, 1))) },
		"bnot":  func(l *lua.LState) int { return results(l, lua.LNumber(^bitArg(l, 1))) },
		"bswap": func(l *lua.LState) int {
			return results(l, lua.LNumber(int32(bits.ReverseBytes32(uint32(bitArg(l, 1))))))
		},
		"band":  fold(bitArg, func(a, b int32) int32 { return a & b }),
		"bor":   fold(bitArg, func(a, b int32) int32 { return a | b }),
		"bxor":  fold(bitArg, func(a, b int32) int32 { return a ^ b }),
		"tohex": toHex,
	}
	for name, shift := range map[string]func(x uint32, n int) uint32{
		"lshift":  func(x uint32, n int) uint32 { return x << n },
		"rshift":  func(x uint32, n int) uint32 { return x >> n },
		"arshift": func(x uint32, n int) uint32 { return uint32(int32(x) >> n) },
		"rol":     bits.RotateLeft32,
		"ror":     func(x uint32, n int) uint32 { return bits.RotateLeft32(x, -n) },
	} {
		lib[name] = func(l *lua.LState) int {
			return results(l, lua.LNumber(int32(shift(uint32(bitArg(l, 1)), int(bitArg(l, 2)&31)))))
		}
	}
	return lib
}

func toHex(l *lua.LState) int {
	format, digits := "%08x", 8
	if l.GetTop() > 1 {
		digits = int(bitArg(l, 2))
	}
	if digits < 0 {
		format, digits = "%08X", -digits
	}
	return results(l, lua.LString(fmt.Sprintf(format, uint32(bitArg(l, 1)))[8-min(digits, 8):]))
}
