/*
 * encoding.c
 *	  Frame of reference, bit packing, run lengths and zstd.
 *
 * A chunk is a tag byte, and then:
 *
 *	PACKED	a frame
 *	RUNS	a uint16 count, a frame of values, a frame of lengths
 *	BOXES	a frame of sizes plus one (zero for no box), the boxes' bytes
 *	ZSTD	a uint32 size, a zstd frame that holds one of the others
 *
 * A frame is a FrameHeader and then a number of "bits" bits per value, low bits
 * first. A number n stands for base + n * 10^exponent. In a frame with gaps,
 * zero stands for the identity of LANE_MAX instead, which would otherwise
 * stretch the frame to 64 bits.
 */
#include "postgres.h"

#include <zstd.h>

#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "aggregate/decimal.h"
#include "storage/encoding.h"

#define GAP PG_INT64_MIN
#define MAX_PACKED_BITS 56 /* what one unaligned load is sure to hold; wider ones take 64 */
#define MAX_EXPONENT 8
#define MIN_COMPRESSED_CHUNK 128
#define ZSTD_LEVEL 1

/* Unpacking a number by itself takes about as long as unpacking this many in a row. */
#define LONE_NUMBER_COST 3

typedef enum ChunkTag
{
	CHUNK_PACKED,
	CHUNK_RUNS,
	CHUNK_BOXES,
	CHUNK_ZSTD
} ChunkTag;

typedef struct pg_attribute_packed() FrameHeader
{
	int64 base;
	uint8 bits;
	uint8 exponent;
	uint8 has_gaps;
}
FrameHeader;

static inline Size
packed_size(int count, int bits)
{
	return ((Size) count * bits + 7) / 8;
}

static int
frame_bits(uint64 largest)
{
	int bits = largest == 0 ? 0 : pg_leftmost_one_pos64(largest) + 1;

	return bits > MAX_PACKED_BITS ? 64 : bits;
}

/* Writes each value less "offset". */
static pg_attribute_always_inline void
pack(StringInfo out, FrameHeader header, const void *values, int count, int64 offset, bool wide)
{
	appendBinaryStringInfo(out, (char *) &header, sizeof(header));
	if (header.bits == 0)
		return;
	enlargeStringInfo(out, (int) (packed_size(count, header.bits) + sizeof(uint64)));

	char *at = out->data + out->len;
	uint64 pending = 0;
	unsigned pending_bits = 0;

	for (int i = 0; i < count; i++)
	{
		pending |= (uint64) (value_at(values, i, wide) - offset) << pending_bits;
		pending_bits += header.bits;

		uint64 word = little_endian(pending);

		memcpy(at, &word, sizeof(word));
		at += pending_bits / 8;
		pending = header.bits == 64 ? 0 : pending >> (pending_bits & ~7U);
		pending_bits &= 7;
	}
	out->len += (int) packed_size(count, header.bits);
}

static pg_attribute_always_inline void
write_code_frame(StringInfo out, const uint32 *codes, int count)
{
	uint32 low = PG_UINT32_MAX;
	uint32 high = 0;

	for (int i = 0; i < count; i++)
	{
		low = Min(low, codes[i]);
		high = Max(high, codes[i]);
	}
	pack(out, (FrameHeader){low, frame_bits(high - low)}, codes, count, low, false);
}

/* Money and whole hours are multiples of a power of ten. Other data leave at once. */
static int
common_exponent(const int64 *words, int count)
{
	int exponent = MAX_EXPONENT;

	for (int i = 0; i < count && exponent > 0; i++)
		while (exponent > 0 && words[i] != GAP && words[i] % powers_of_ten[exponent] != 0)
			exponent--;
	return exponent;
}

static pg_attribute_always_inline void
write_word_frame(StringInfo out, const int64 *words, int count)
{
	/* Subtracting one wraps the gaps round, out of the minimum's way. */
	int64 below_low = PG_INT64_MAX;
	int64 high = GAP;
	int64 gaps = 0;

	for (int i = 0; i < count; i++)
	{
		below_low = Min(below_low, words[i] - 1);
		high = Max(high, words[i]);
		gaps += words[i] == GAP;
	}

	int64 low = below_low + 1;
	int exponent = low == high ? 0 : common_exponent(words, count);
	uint64 step = powers_of_ten[exponent];
	FrameHeader header = {low, frame_bits((uint64) (high - low) / step), exponent,
						  gaps > 0 && gaps < count};
	int64 numbers[BATCH_ROWS];

	if (exponent == 0 && !header.has_gaps)
	{
		pack(out, header, words, count, low, true);
		return;
	}
	for (int i = 0; i < count; i++)
		numbers[i] =
			words[i] == GAP ? 0 : (int64) ((uint64) (words[i] - low) / step + header.has_gaps);
	header.bits = frame_bits((uint64) (high - low) / step + header.has_gaps);
	header.base -= header.has_gaps ? (int64) step : 0;
	pack(out, header, numbers, count, 0, true);
}

vectorized void
encode_codes(StringInfo out, const uint32 *codes, int rows)
{
	uint32 changes = 0;

	for (int i = 1; i < rows; i++)
		changes += codes[i] != codes[i - 1];

	/* Short runs decode more slowly than packed bits, and are hardly smaller. */
	if (changes == 0 || changes * 8 >= (uint32) rows)
	{
		appendStringInfoChar(out, CHUNK_PACKED);
		write_code_frame(out, codes, rows);
		return;
	}

	uint32 values[BATCH_ROWS];
	uint32 lengths[BATCH_ROWS];
	uint16 nruns = 0;

	for (int first = 0, end = 1; first < rows; first = end++)
	{
		while (end < rows && codes[end] == codes[first])
			end++;
		values[nruns] = codes[first];
		lengths[nruns++] = end - first;
	}
	appendStringInfoChar(out, CHUNK_RUNS);
	appendBinaryStringInfo(out, (char *) &nruns, sizeof(nruns));
	write_code_frame(out, values, nruns);
	write_code_frame(out, lengths, nruns);
}

vectorized static void
encode_words(StringInfo out, const int64 *words, int rows)
{
	appendStringInfoChar(out, CHUNK_PACKED);
	write_word_frame(out, words, rows);
}

static void
encode_boxes(StringInfo out, const int64 *boxes, int rows)
{
	uint32 sizes[BATCH_ROWS];

	for (int i = 0; i < rows; i++)
		sizes[i] = boxes[i] ? ((const Box *) boxes[i])->size + 1 : 0;
	appendStringInfoChar(out, CHUNK_BOXES);
	write_code_frame(out, sizes, rows);
	for (int i = 0; i < rows; i++)
		if (boxes[i])
			appendBinaryStringInfo(out, ((const Box *) boxes[i])->data, (int) sizes[i] - 1);
}

bool
encode_lane(StringInfo out, LaneOp op, const int64 *words, int rows)
{
	int first = 0;

	while (words != NULL && first < rows && words[first] == lane_identity(op))
		first++;
	if (words == NULL || first == rows)
		return false;
	if (op == LANE_BOX)
		encode_boxes(out, words, rows);
	else
		encode_words(out, words, rows);
	return true;
}

/* zstd contexts are malloc'd, so each process keeps one of a kind for good. */
static void *
check_context(void *context)
{
	if (context == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	return context;
}

void
compress_chunk(StringInfo out, int start, Compressor *compressor)
{
	static ZSTD_CCtx *context = NULL;
	uint32 size = out->len - start;

	if (size < MIN_COMPRESSED_CHUNK)
		return;
	if (compressor->chunks_to_skip > 0)
	{
		compressor->chunks_to_skip--;
		return;
	}
	if (context == NULL)
		context = check_context(ZSTD_createCCtx());

	/* It pays if it saves a quarter; zstd gives up when the output is full. */
	Size room = size - size / 4;
	char *compressed = palloc(room);
	Size length = ZSTD_compressCCtx(context, compressed, room, out->data + start, size, ZSTD_LEVEL);

	if (ZSTD_isError(length))
	{
		compressor->failures = Min(compressor->failures + 1, 7);
		compressor->chunks_to_skip = 1 << compressor->failures;
	}
	else
	{
		compressor->failures = 0;
		out->len = start;
		appendStringInfoChar(out, CHUNK_ZSTD);
		appendBinaryStringInfo(out, (char *) &size, sizeof(size));
		appendBinaryStringInfo(out, compressed, (int) length);
	}
	pfree(compressed);
}

static const char *
take(Chunk *chunk, Size size)
{
	store_check(chunk->store, size <= chunk->size, "A column ends too early.");
	chunk->data += size;
	chunk->size -= size;
	return chunk->data - size;
}

/* Reads the tag, and undoes any compression. */
static ChunkTag
open_chunk(Chunk *chunk)
{
	static ZSTD_DCtx *context = NULL;
	ChunkTag tag = (uint8) *take(chunk, 1);
	uint32 size;

	if (tag != CHUNK_ZSTD)
		return tag;
	if (context == NULL)
		context = check_context(ZSTD_createDCtx());
	memcpy(&size, take(chunk, sizeof(size)), sizeof(size));
	store_check(chunk->store,
				AllocSizeIsValid((Size) size + READ_SLACK) &&
					ZSTD_getFrameContentSize(chunk->data, chunk->size) == size,
				"A column has the wrong size.");

	char *plain = palloc((Size) size + READ_SLACK);

	store_check(chunk->store,
				ZSTD_decompressDCtx(context, plain, size, chunk->data, chunk->size) == size,
				"A column does not decompress.");
	chunk->data = plain;
	chunk->size = size;
	return (uint8) *take(chunk, 1);
}

typedef struct Frame
{
	const char *packed;
	Size bits;
	uint64 mask;
	int64 base;
	uint64 step;
	bool has_gaps;
} Frame;

static pg_attribute_always_inline Frame
open_frame(Chunk *chunk, int count)
{
	FrameHeader header;

	memcpy(&header, take(chunk, sizeof(header)), sizeof(header));
	store_check(chunk->store,
				(header.bits <= MAX_PACKED_BITS || header.bits == 64) &&
					header.exponent <= MAX_EXPONENT,
				"A column has a bad header.");
	return (Frame){take(chunk, packed_size(count, header.bits)),
				   header.bits,
				   header.bits == 64 ? PG_UINT64_MAX : (UINT64CONST(1) << header.bits) - 1,
				   header.base,
				   powers_of_ten[header.exponent],
				   header.has_gaps};
}

static pg_attribute_always_inline int64
frame_value(const Frame *frame, Size i)
{
	Size bit = i * frame->bits;
	uint64 number = little_endian_at(frame->packed + bit / 8) >> (bit % 8) & frame->mask;

	return frame->has_gaps && number == 0 ? GAP : frame->base + (int64) (number * frame->step);
}

/*
 * Eight numbers end on a byte, so all eights lie alike, and a loop over them has
 * constant offsets and shifts. One load serves "per_load" numbers.
 */
typedef struct Eight
{
	const char *packed;
	Size bits;
	Size per_load;
} Eight;

static pg_attribute_always_inline Size
load_offset(Eight eight, Size i)
{
	return (i - i % eight.per_load) * eight.bits / 8;
}

/* Gives every "stride"th number from the first, unmasked. */
static pg_attribute_always_inline void
load_four(Eight eight, Size first, Size stride, FourWords *numbers)
{
	FourWords places = (FourWords){0, 1, 2, 3} * stride + first;
	FourWords offsets = {load_offset(eight, first), load_offset(eight, first + stride),
						 load_offset(eight, first + 2 * stride),
						 load_offset(eight, first + 3 * stride)};
	FourWords words = {
		little_endian_at(eight.packed + offsets[0]), little_endian_at(eight.packed + offsets[1]),
		little_endian_at(eight.packed + offsets[2]), little_endian_at(eight.packed + offsets[3])};

	*numbers = words >> (places * eight.bits - offsets * 8);
}

/* Returns how many it has done. */
static pg_attribute_always_inline int
unpack_eights(const Frame *frame, int count, void *restrict values, bool wide, Size per_load)
{
	Eight eight = {frame->packed, frame->bits, per_load};
	int i = 0;

	for (; i + 8 <= count; i += 8, eight.packed += eight.bits)
	{
		FourWords one;
		FourWords other;

		/* Codes are taken alternately, so that each pair of them makes a word. */
		load_four(eight, 0, wide ? 1 : 2, &one);
		load_four(eight, wide ? 4 : 1, wide ? 1 : 2, &other);
		one = (one & frame->mask) + (uint64) frame->base;
		other = (other & frame->mask) + (uint64) frame->base;
		if (wide)
		{
			memcpy((int64 *) values + i, &one, sizeof(one));
			memcpy((int64 *) values + i + 4, &other, sizeof(other));
			continue;
		}
		one = little_endian(UINT64CONST(1)) == 1 ? one | other << 32 : one << 32 | other;
		memcpy((uint32 *) values + i, &one, sizeof(one));
	}
	return i;
}

static pg_attribute_always_inline void
unpack(const Frame *frame, int count, void *restrict values, bool wide)
{
	int i = 0;

	if (frame->step == 1 && !frame->has_gaps)
		i = frame->bits <= 8					 ? unpack_eights(frame, count, values, wide, 8)
			: frame->bits * 2 <= MAX_PACKED_BITS ? unpack_eights(frame, count, values, wide, 2)
												 : unpack_eights(frame, count, values, wide, 1);
	for (; i < count; i++)
		set_value(values, i, frame_value(frame, i), wide);
}

static pg_attribute_always_inline void
read_frame(Chunk *chunk, int count, void *restrict values, bool wide)
{
	Frame frame = open_frame(chunk, count);

	if (frame.bits == 0)
		for (int i = 0; i < count; i++)
			set_value(values, i, frame.base, wide);
	else
		unpack(&frame, count, values, wide);
}

static pg_attribute_always_inline void
drop_unkept(const Chunk *chunk, void *values, bool wide)
{
	for (int i = 0; i < chunk->nkept; i++)
		set_value(values, i, value_at(values, chunk->kept[i], wide), wide);
}

static pg_attribute_always_inline void
read_packed(Chunk *chunk, int rows, void *restrict values, bool wide)
{
	if (chunk->kept == NULL || chunk->nkept * LONE_NUMBER_COST > rows)
	{
		read_frame(chunk, rows, values, wide);
		drop_unkept(chunk, values, wide);
		return;
	}

	Frame frame = open_frame(chunk, rows);

	for (int i = 0; i < chunk->nkept; i++)
		set_value(values, i, frame_value(&frame, chunk->kept[i]), wide);
}

static pg_attribute_always_inline void
read_runs(Chunk *chunk, int rows, uint32 *codes)
{
	uint32 values[BATCH_ROWS];
	uint32 lengths[BATCH_ROWS];
	uint16 nruns;

	memcpy(&nruns, take(chunk, sizeof(nruns)), sizeof(nruns));
	store_check(chunk->store, nruns <= rows, "A column has too many runs.");
	read_frame(chunk, nruns, values, false);
	read_frame(chunk, nruns, lengths, false);

	uint32 *next = codes;

	for (int run = 0; run < nruns; run++)
	{
		store_check(chunk->store, lengths[run] <= (uint32) rows, "A run is too long.");
		for (uint32 i = 0; i < lengths[run]; i++)
			next[i] = values[run];
		next += lengths[run];
		rows -= (int) lengths[run];
	}
	store_check(chunk->store, rows == 0, "A run is too short.");
	drop_unkept(chunk, codes, false);
}

vectorized void
decode_codes(Chunk chunk, int rows, uint32 *codes)
{
	ChunkTag tag = open_chunk(&chunk);

	store_check(chunk.store, tag == CHUNK_PACKED || tag == CHUNK_RUNS,
				"A column has a bad encoding.");
	if (tag == CHUNK_RUNS)
		read_runs(&chunk, rows, codes);
	else
		read_packed(&chunk, rows, codes, false);
}

vectorized void
decode_words(Chunk chunk, int rows, int64 *words)
{
	store_check(chunk.store, open_chunk(&chunk) == CHUNK_PACKED, "A column has a bad encoding.");
	read_packed(&chunk, rows, words, true);
}

void
decode_boxes(Chunk chunk, int rows, int64 *boxes, StringInfo storage)
{
	uint32 sizes[BATCH_ROWS];

	store_check(chunk.store, open_chunk(&chunk) == CHUNK_BOXES, "A column has a bad encoding.");
	read_frame(&chunk, rows, sizes, false);
	enlargeStringInfo(storage, (int) (chunk.size + rows * (sizeof(Box) + MAXIMUM_ALIGNOF)));

	char *space = storage->data;

	for (int i = 0; i < rows; i++)
	{
		Box *box = sizes[i] > 0 ? (Box *) space : NULL;

		boxes[i] = (int64) box;
		if (box == NULL)
			continue;
		box->size = sizes[i] - 1;
		memcpy(box->data, take(&chunk, box->size), box->size);
		space += MAXALIGN(sizeof(Box) + box->size);
	}
	drop_unkept(&chunk, boxes, true);
}
