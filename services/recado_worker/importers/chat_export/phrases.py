"""What WhatsApp's apps write into an export in place of a message, in each language met so far.

Phrases are whole bodies, in lower case, without angle brackets or a final full stop.
"""

import re
from typing import Literal

from recado_core.events import Kind
from recado_worker.importers.bundle import nfc

Meaning = Kind | Literal["deleted", "deleted_by_owner", "system", "missed_call"]


def _by_phrase(table: dict[Meaning, str]) -> dict[str, Meaning]:
    return {nfc(phrase.strip()): meaning for meaning, phrases in table.items() for phrase in phrases.split("|")}


def _any_of(patterns: str, flags: re.RegexFlag = re.IGNORECASE) -> re.Pattern[str]:
    return re.compile("|".join(pattern.strip() for pattern in re.split(r"\s\| ", patterns)), flags)


# Android writes these bare, so they count wherever they are the whole message.
STATEMENTS = _by_phrase(
    {
        "deleted": """this message was deleted | mensagem apagada | esta mensagem foi apagada
            | esta mensagem foi eliminada
            | se eliminó este mensaje | este mensaje fue eliminado | diese nachricht wurde gelöscht
            | ce message a été supprimé | questo messaggio è stato eliminato | dit bericht is verwijderd
            | pesan ini dihapus | pesan ini telah dihapus | данное сообщение удалено | це повідомлення було видалено
            | bu mesaj silindi | tato zpráva byla smazána | tin nhắn này đã bị xóa | このメッセージは削除されました
            | ข้อความนี้ถูกลบแล้ว | यह मैसेज डिलीट कर दिया गया है | تم حذف هذه الرسالة""",
        "deleted_by_owner": """you deleted this message | você apagou esta mensagem | apagou esta mensagem
            | eliminou esta mensagem
            | eliminaste este mensaje | du hast diese nachricht gelöscht | vous avez supprimé ce message
            | hai eliminato questo messaggio | je hebt dit bericht verwijderd | u hebt dit bericht verwijderd
            | anda menghapus pesan ini | anda telah menghapus pesan ini | вы удалили данное сообщение
            | ви видалили це повідомлення | tuto zprávu jste smazal/a | bạn đã xoá tin nhắn này
            | このメッセージを削除しました | คุณได้ลบข้อความนี้ | आपने यह मैसेज डिलीट किया
            | لقد حذَفت هذه الرسالة
            | أنت حذفت هذه الرسالة""",
        "missed_call": """missed voice call | missed video call | missed group voice call | missed group video call
            | chamada de voz perdida | chamada de vídeo perdida | ligação de voz perdida | ligação de vídeo perdida
            | llamada perdida | videollamada perdida | verpasster sprachanruf | verpasster videoanruf
            | appel vocal manqué | appel vidéo manqué""",
    }
)
# Anyone might type these, so they count only inside angle brackets or after iOS's direction mark.
PLACEHOLDERS = _by_phrase(
    {
        "unknown": """mídia oculta | arquivo de mídia oculto | без медиафайлов | medya dahil edilmedi
            | pominięto multimedia | média vynechány""",
        "voice": """аудиофайл отсутствует | аудіо відсутнє | zvukový soubor vynechán | bỏ qua tệp âm thanh
            | 音声は含まれていません | ไม่มีไฟล์เสียง | ऑडियो हटाई गयी | لم يتم إدراج المقاطع الصوتية""",
        "photo": """изображение отсутствует | зображення відсутнє | đã bỏ qua hình ảnh | 画像は含まれていません
            | ไม่มีรูปภาพ | फ़ोटो हटाई गई | لم يتم إدراج الصورة""",
        "video": """видео отсутствует | gif отсутствует | відео відсутнє | gif-анімацію пропущено | đã bỏ video
            | đã bỏ qua ảnh gif | ビデオは含まれていません | gifは含まれていません | วิดีโอถูกลบ | ละเว้น gif
            | वीडियो छोड़ा गया | gif छोड़ा गया
            | لم يتم إدراج الفيديوهات
            | لم يتم إدراج صورة gif""",
        "sticker": """стикер не добавлен | наклейку не додано | đã bỏ sticker | スタンプは含まれていません
            | ไม่มีสติกเกอร์ | स्टिकर छोड़ा गया | تم حذف الملصقات""",
        "contact": """карточка контакта отсутствует | картка контакту відсутня | bỏ qua thẻ liên lạc
            | 連絡先カードを省略 | บัตรรายชื่อที่ละเว้น | कॉन्टैक्ट कार्ड छोड़ा गया | لم يتم إدراج بطاقة جهة اتصال""",
        "document": """документ отсутствует | документ пропущено | đã bỏ qua tài liệu | ドキュメントは含まれていません
            | ละเว้นเอกสาร | डॉक्यूमेंट छोड़ा गया | لم يتم إدراج المستند""",
    }
)
# Most languages in Latin script spell a placeholder as one of these nouns, and then a word for "omitted".
NOUNS: dict[Kind, re.Pattern[str]] = {
    "voice": _any_of("(ficheiro de |mensagem de )?([aá]udio|voz) | voice message"),
    "photo": _any_of("image[mn]? | immagine | bild | afbeelding | foto | gambar | obrázek"),
    "video": _any_of("(ficheiro de |mensagem de |recado de )?v[ií]d[eé]o( note)? | gif"),
    "sticker": _any_of("stic?ker | figurinha | autocollant | autocolante | nálepka"),
    "contact": _any_of(
        r"(\w+ (d[eo] )?)?(conta[ct]+o?|kontak)( card)? | kontaktkarte | visitekaartje | vizitka | vcard"
    ),
    "document": _any_of("do[ck]ument?o?"),
    "unknown": _any_of("m[eé]dias? | multimedia | medien | ficheiro"),
}
OMITTED = re.compile(
    r" (omitted|skipped|ocultad[oa]|omitid[oa]|não revelad[oa]|(weg|aus)gelassen|ausgeschlossen|omise?|absente?"
    r"|retirée?|manquante?|omess[oai]|esclus[oa]|non inclus[oa]|weggelaten|tidak disertakan|vynechán[ao]?)$"
)
EDITED = _any_of(
    """this message was edited | mensagem editada | esta mensagem foi editada | se editó este mensaje
    | messaggio modificato | diese nachricht wurde bearbeitet | ce message a été modifié
    | questo messaggio è stato modificato | dit bericht is bewerkt | pesan ini diedit"""
)
ATTACHED = _any_of(
    """(file )?attached | attachment | (arquivo |ficheiro )?anexado | anexo | (archivo )?adjunto | datei angehängt
    | anhang | fichier joint | pièce jointe | (file )?allegato | bestand bijgevoegd | bijlage | file terlampir
    | soubor byl přiložen | файл добавлен"""
)

# The rest is looked for only after iOS's direction mark, and from the start of the text, since people paste marks too.
SYSTEM = _any_of(
    """messages (and calls|to this \\w+( and calls)?|you send to this \\w+( and calls)?) are .{0,20}end-to-end
    | as mensagens .{0,60} (ponta a ponta|ponto a ponto) | (los|las) (mensajes|llamadas) .{0,60} extremo a extremo
    | nachrichten.{0,70}ende-zu-ende | les messages .{0,60} bout en bout
    | (i messaggi|berichten|pesan) .{0,60}end-to-end
    | (your security code with .{1,80}|.{1,80}'s security code) changed
    | (o )?(seu|teu) código de segurança com .{1,80} (mudou|foi alterado|foi atualizado)
    | (cambió )?tu código de seguridad con | deine sicherheitsnummer für | votre code de sécurité avec
    | il tuo codice di sicurezza con | kode keamanan anda dengan | bezpečnostní kód mezi vámi
    | ваш код безопасности с | код безпеки з контактом | mã bảo mật của bạn với | .{1,80}とのセキュリティコード
    | รหัสความปลอดภัยของคุณกับ | .{1,80} के लिए आपका सुरक्षा कोड | تغيّر رمز أمانك
    | الرسائل والمكالمات مشفرة
    | .{1,80} (is a contact|é um contato|es un contacto|ist ein kontakt)\\.?$"""
)
CALL = _any_of(
    """((missed |silenced )?(group )?(voice|video) call|(chamada|ligação) de (voz|vídeo)( perdida)?|(video)?llamada\
( perdida)?|(sprach|video)anruf)([.,]|$)"""
)
NOTICE = _any_of(
    """.{1,80} (created (this |the )?group|changed (the|this) (subject|group)|deleted this group's icon)
    | .{1,80} (joined using this|changed (their phone number|to \\W?\\+))
    | .{1,80} (turned (on|off) disappearing|pinned a message$)
    | (You|[^a-z]\\S+( [^a-z]\\S*){0,3}) (left|was added|(added|removed) (you|[^a-z].{0,200}))\\.?$
    | You(('re| are) (now|no longer) an admin| (un)?blocked this) | Disappearing messages (were|are) turned
    | This (chat is with|business) .{0,40}(business account|secure service) | Waiting for this message
    | .{1,80} (criou (o|este|esse) grupo|(mudou|alterou|apagou) (o nome|o assunto|a imagem|a descrição) d\\w+ grupo)
    | .{1,80} (entrou usando o link|(des)?ativou as mensagens temporárias|fixou uma mensagem$)
    | (Você|[^a-z]\\S+( [^a-z]\\S*){0,3}) (saiu|foi adicionad\\S+|(adicionou|removeu) (você|[^a-z].{0,200}))\\.?$
    | Você (des)?bloqueou es[st]e | As mensagens temporárias foram | Aguardando (esta )?mensagem\\.
    | .{1,80} (creó (el|este) grupo|cambió (el asunto|el ícono|el nombre del grupo)|se unió usando|salió del grupo$)
    | .{1,80} (hat die Gruppe|hat den Betreff|hat das Gruppenbild|a créé le groupe)""",
    re.NOFLAG,
)
