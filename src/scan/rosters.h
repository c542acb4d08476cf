/*
 * rosters.h
 *	  One numbering of each distinct count's members, for all that a scan reads.
 *
 * It outlives the rescans of one reading, since sets from several may meet in cubeext.roll_up().
 */
#ifndef CUBEEXT_ROSTERS_H
#define CUBEEXT_ROSTERS_H

#include "aggregate/member_set.h"
#include "scan/reading.h"

typedef struct Rosters Rosters;

/* NULL if the layout has none. It grows in the current context. */
extern Rosters *rosters_create(const StateLayout *layout, const Reading *reading);

/* From a piece's codes to these. */
extern MemberRecoder *rosters_recoder(Rosters *rosters, const Piece *piece);
extern RosterEncoder rosters_encoder(Rosters *rosters);

#endif
