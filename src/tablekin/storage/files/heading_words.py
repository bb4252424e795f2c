"""Words that often stand in the names of columns, and seldom make up a value."""

from tablekin.tables.name_words import split_words

ENGLISH = """
a b c x y z n v var col column field index row unnamed id key pk fk uuid code no nr num number ref reference
abbreviation abbr account action active activity actor address age agency agent airline airport album alias amount
answer area article artist attribute author average avg balance band birth birthday body book borough branch brand
budget business campaign candidate capital carrier case cat category cause change channel character child city class
client club color colour comment company condition constituency contact content continent cost count country county
course created currency customer data date day default definition department dept desc description destination detail
device diagnosis director disease district division dob doctor domain driver drug duration edge education email
employee employer end entity entry episode ethnicity event example facility family fax feature file filename first
flag food forename format frequency from fruit full game gender genre given grade group headline height home host hour
image income industry info input institution issue item job keyword kind label language last lastname firstname
fullname lat latitude league length level line link list location login lon long longitude mail major make manager
manufacturer mean measure member message method metric middle mobile model month movie municipality name nation
nationality network new nickname node note notes occupation office old option order organisation organization origin
outcome output owner parent part party password path patient payment percent period person phone place plan platform
player population position postal postcode price priority product profession program project property province
publisher qty quantity quarter query question race rank rate rating reason record region relation relationship
response result revenue review role salary sale sample school score season section sector segment sender sentence
sentiment series service sex show site size skill sku song source speaker species sport stage start state station
status store street student subject summary supplier surname symbol table tag target task teacher team tel term text
ticker time timestamp title to topic total town treatment type unit updated url user username value variable vendor
version website week weight winner word year zip zone
"""
OTHERS = """
vorname nachname strasse ort plz stadt land datum alter geschlecht kunde betrag preis anzahl menge bezeichnung
beschreibung kategorie nummer telefon abteilung beruf firma jahr wert typ art
nom prenom adresse ville pays sexe montant prix quantite libelle categorie numero telephone annee valeur commune
nombre apellido apellidos direccion ciudad pais fecha edad sexo cliente importe precio cantidad descripcion categoria
codigo telefono correo provincia estado municipio tipo valor producto ano
nome cognome sobrenome indirizzo endereco citta cidade paese eta idade prezzo preco descrizione descricao codice regione
naam voornaam achternaam adres plaats woonplaats namn navn imie nazwisko miasto
имя фамилия отчество адрес город страна дата возраст пол цена сумма количество название наименование код номер телефон
名前 氏名 住所 日付 年齢 性別 番号 姓名 名称 地址 城市 日期 年龄 性别 编号 电话 金额 数量 이름 주소 날짜 나이 성별
"""
HEADING_WORDS = frozenset(split_words(ENGLISH + OTHERS))
