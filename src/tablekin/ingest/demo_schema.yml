tables:
  people:
    primary_key: [playerID]
    columns:
      {playerID: id, birthYear: numerical, birthCountry: categorical, weight: numerical, height: numerical,
       bats: categorical, throws: categorical, debut: datetime}

  teams:
    primary_key: [yearID, teamID]
    columns:
      {yearID: numerical, teamID: categorical, lgID: categorical, divID: categorical, Rank: numerical, G: numerical,
       W: numerical, L: numerical, R: numerical, HR: numerical, ERA: numerical, attendance: numerical}

  batting:
    primary_key: [playerID, yearID, stint]
    foreign_keys:
      - {columns: [playerID], parent: people, parent_columns: [playerID]}
      - {columns: [yearID, teamID], parent: teams, parent_columns: [yearID, teamID]}
    sort_by: [yearID, stint]
    columns:
      {playerID: id, yearID: numerical, stint: numerical, teamID: categorical, G: numerical, AB: numerical,
       R: numerical, H: numerical, HR: numerical, RBI: numerical, BB: numerical, SO: numerical}

  pitching:
    primary_key: [playerID, yearID, stint]
    foreign_keys:
      - {columns: [playerID, yearID, stint], parent: batting, parent_columns: [playerID, yearID, stint]}
    columns:
      {playerID: id, yearID: numerical, stint: numerical, W: numerical, L: numerical, GS: numerical, SV: numerical,
       IPouts: numerical, ER: numerical, SO: numerical, ERA: numerical}

  salaries:
    primary_key: [playerID, yearID, teamID]
    foreign_keys:
      - {columns: [playerID], parent: people, parent_columns: [playerID]}
      - {columns: [yearID, teamID], parent: teams, parent_columns: [yearID, teamID]}
    sort_by: [yearID]
    columns: {playerID: id, yearID: numerical, teamID: categorical, salary: numerical}

  series:
    primary_key: [yearID, round]
    foreign_keys:
      - {columns: [yearID, teamIDwinner], parent: teams, parent_columns: [yearID, teamID]}
      - {columns: [yearID, teamIDloser], parent: teams, parent_columns: [yearID, teamID]}
    distinct: [[teamIDwinner, teamIDloser]]
    columns:
      {yearID: numerical, round: categorical, teamIDwinner: categorical, teamIDloser: categorical, wins: numerical,
       losses: numerical}
