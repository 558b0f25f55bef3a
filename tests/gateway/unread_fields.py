"""The nested fields of WhatsApp's messages that Recado leaves unread, by reason."""

_BY_REASON = {
    "how it is drawn, or a preview picture": """
        AIRichResponseCodeBlock: highlightType
        AIRichResponseInlineImageMetadata: imageURL alignment
        AIRichResponseLatexMetadata: expressions
        AIRichResponseMapMetadata: latitudeDelta longitudeDelta showInfoList
        AIRichResponseReelItem: profileIconURL thumbnailURL videoURL
        AIRichResponseSubMessage: gridImageMetadata dynamicMetadata
        AIRichResponseTableRow: isHeading
        AdReplyInfo: JPEGThumbnail
        AudioMessage: streamingSidecar waveform backgroundArgb
        Body: format
        DocumentMessage: thumbnailDirectPath thumbnailSHA256 thumbnailEncSHA256 JPEGThumbnail thumbnailHeight
            thumbnailWidth
        EmbeddedMusic: artworkDirectPath artworkSHA256 artworkEncSHA256 artworkMediaKey
        EventInviteMessage: JPEGThumbnail
        ExtendedTextMessage: textArgb backgroundArgb font previewType JPEGThumbnail doNotPlayInline
            thumbnailDirectPath thumbnailSHA256 thumbnailEncSHA256 thumbnailHeight thumbnailWidth
            inviteLinkParentGroupThumbnailV2 videoHeight videoWidth faviconMmsMetadata endCardTiles videoContentURL
        ExternalAdReplyInfo: thumbnailURL thumbnail renderLargerThumbnail originalImageURL agmThumbnailStrategy
        GroupInviteMessage: JPEGThumbnail
        Header: JPEGThumbnail
        HydratedURLButton: webviewPresentation
        ImageMessage: height width JPEGThumbnail firstScanSidecar firstScanLength scansSidecar scanLengths
            midQualityFileSHA256 midQualityFileEncSHA256 thumbnailDirectPath thumbnailSHA256 thumbnailEncSHA256
            imageSourceType
        InvoiceMessage: attachmentJPEGThumbnail
        LinkPreviewMetadata: linkInlineVideoMuted videoContentURL
        LiveLocationMessage: JPEGThumbnail
        LocationMessage: JPEGThumbnail
        MusicMessage: artworkUri style
        NewsletterAdminInviteMessage: JPEGThumbnail
        NewsletterFollowerInviteMessage: JPEGThumbnail
        OrderMessage: thumbnail
        PaymentLinkMetadata: header
        ProductListInfo: headerImage
        ProductSnapshot: productImageCount firstImageID
        RequestPaymentMessage: background
        SendPaymentMessage: background
        StatusQuotedMessage: thumbnail
        StickerMessage: height width firstFrameLength firstFrameSidecar pngThumbnail
        StickerPackMessage: stickers trayIconFileName thumbnailDirectPath thumbnailSHA256 thumbnailEncSHA256
            thumbnailHeight thumbnailWidth imageDataHash
        VideoMessage: height width JPEGThumbnail streamingSidecar gifAttribution thumbnailDirectPath thumbnailSHA256
            thumbnailEncSHA256 processedVideos externalShareFullVideoDurationInSeconds metadataURL videoSourceType
            dashManifestURL smartThumbnailTS
    """,
    "it is an id, a key or an address for programs": """
        AIRichResponseInlineImageMetadata: tapLinkURL
        AudioMessage: mediaKeyTimestamp
        Button: buttonID
        CarouselMessage: messageVersion
        DocumentMessage: mediaKeyTimestamp
        EmbeddedMusic: musicContentMediaID songID
        EventInviteMessage: eventID
        ExtendedTextMessage: mediaKey mediaKeyTimestamp
        ForwardedNewsletterMessageInfo: newsletterJID serverMessageID
        GroupInviteMessage: groupJID
        HighlyStructuredMessage: namespace fallbackLg fallbackLc deterministicLg deterministicLc
        HydratedFourRowTemplate: templateID
        HydratedQuickReplyButton: ID
        HydratedTemplateButton: index
        HydratedURLButton: consentedUsersURL
        ImageMessage: mediaKeyTimestamp experimentGroupID qrURL
        InvoiceMessage: token attachmentMediaKeyTimestamp
        LinkPreviewMetadata: fbExperimentID
        LiveLocationMessage: sequenceNumber
        NativeFlowMessage: messageVersion
        NativeFlowResponseMessage: version
        NewsletterAdminInviteMessage: newsletterJID
        NewsletterFollowerInviteMessage: newsletterJID
        Option: optionHash
        OrderMessage: orderID sellerJID token messageVersion
        PaymentReminderMessage: reminderID instanceID payeeJID payerJID
        PollCreationMessage: encKey
        ProductListInfo: businessOwnerJID
        ProductMessage: businessOwnerJID
        ProductSnapshot: productID signedURL
        QuickReplyButton: ID
        RequestPaymentMessage: requestFrom
        Row: rowID
        SplitPaymentMessage: splitID requesterJID
        SplitPaymentParticipant: JID
        StickerMessage: mediaKeyTimestamp
        StickerPackMessage: stickerPackID fileSHA256 fileEncSHA256 mediaKey directPath mediaKeyTimestamp
        TemplateButton: index
        TemplateButtonReplyMessage: selectedIndex selectedCarouselCardIndex
        TemplateMessage: templateID
        VideoMessage: mediaKeyTimestamp
    """,
    "it is a flag, a number or a setting, with no words of its own": """
        AIRichResponseCodeMetadata: codeLanguage
        AIRichResponseContentItemsMetadata: contentType
        AIRichResponseMapAnnotation: annotationNumber latitude longitude
        AIRichResponseMapMetadata: centerLatitude centerLongitude
        AIRichResponseMessage: messageType
        AIRichResponseSubMessage: messageType
        AdReplyInfo: mediaType
        Button: type
        ButtonsMessage: headerType
        ButtonsResponseMessage: type
        CallLogMessage: callType
        CarouselMessage: carouselCardType
        ContactMessage: isSelfContact
        DocumentMessage: pageCount contactVcard
        EmbeddedMusic: countryBlocklist isExplicit musicSongStartTimeInMS derivedContentStartTimeInMS
            overlapDurationInMS
        EventMessage: extraGuestsAllowed isScheduleCall hasReminder reminderOffsetSec
        ExtendedTextMessage: inviteLinkGroupType inviteLinkGroupTypeV2
        Footer: hasMediaAttachment
        ForwardedNewsletterMessageInfo: contentType
        GroupInviteMessage: inviteExpiration groupType
        HSMDateTimeComponent: dayOfWeek calendar
        Header: hasMediaAttachment
        HydratedFourRowTemplate: maskLinkedDevices
        LinkPreviewMetadata: linkMediaDuration socialMediaPostType
        ListMessage: listType
        ListResponseMessage: listType
        LiveLocationMessage: accuracyInMeters speedInMps degreesClockwiseFromMagneticNorth timeOffset
        LocationMessage: accuracyInMeters speedInMps degreesClockwiseFromMagneticNorth
        NativeFlowResponseMessage: name
        NewsletterAdminInviteMessage: inviteExpiration
        OrderMessage: surface catalogType
        PaymentExtendedMetadata: type platform
        PaymentReminderMessage: frequency
        PinInChatMessage: senderTimestampMS
        PollCreationMessage: selectableOptionsCount pollContentType pollType endTime hideParticipantName
            allowAddOption
        PollAddOptionMessage: metadata
        PollResultSnapshotMessage: pollType
        RequestPaymentMessage: expiryTimestamp
        ScheduledCallCreationMessage: callType
        SplitPaymentMessage: createdAtMS
        SplitPaymentParticipant: status
        StatusQuotedMessage: type
        StatusStickerInteractionMessage: type
        StickerMessage: isAnimated stickerSentTS isAvatar isAiSticker isLottie premium
        StickerPackMessage: fileLength stickerPackSize stickerPackOrigin
        VideoMessage: motionPhotoPresentationOffsetMS
    """,
    "it is for tracking and routing, and the phone does not show it": """
        ContextInfo: conversionSource conversionData conversionDelaySeconds forwardingScore ephemeralSharedSecret
            entryPointConversionSource entryPointConversionApp entryPointConversionDelaySeconds disappearingMode
            trustBannerType trustBannerAction isSampled utm businessMessageForwardInfo smbClientCampaignID
            smbServerCampaignID dataSharingContext alwaysShowAdAttribution featureEligibilities
            entryPointConversionExternalSource entryPointConversionExternalMedium ctwaSignals ctwaPayload
            urlTrackingMap pairedMediaType rankingVersion isQuestion forwardOrigin nonJIDMentions quotedType
            botMessageSharingInfo isSpoiler mediaDomainInfo afterReadDuration crossAppSource
            businessInteractionPills instagramThreadLink aiProvenance experienceIDs partnerDeepLinkToken
        ExternalAdReplyInfo: mediaType sourceType sourceID containsAutoReply showAdAttribution ctwaClid ref
            clickToWhatsappCall adContextPreviewDismissed sourceApp automatedGreetingMessageShown ctaPayload
            disableNudge automatedGreetingMessageCtaType wtwaAdFormat adType adPreviewURL containsCtwaFlowsAutoReply
            agmTitleStrategy agmSubtitleStrategy agmHeaderInteractionStrategy containsCtwaFlowsAutoLabel
        InteractiveMessage: urlTrackingMap
        LinkPreviewMetadata: urlMetadata
        PaymentLinkMetadata: provider
    """,
    "it repeats what the line, or another message, already says": """
        AudioMessage: accessibilityLabel
        CallLogMessage: participants
        ContactsArrayMessage: displayName
        ContextInfo: forwardedAiBotMessageInfo memberLabel partiallySelectedContent
        DocumentMessage: accessibilityLabel
        EmbeddedMusic: artistAttribution
        ForwardedNewsletterMessageInfo: accessibilityText profileName
        ImageMessage: accessibilityLabel
        PollCreationMessage: correctAnswer
        VideoMessage: accessibilityLabel
    """,
    "a file is fetched by its path, from a fixed host": """
        AudioMessage: URL
        DocumentMessage: URL
        ImageMessage: URL staticURL
        StickerMessage: URL
        VideoMessage: URL staticURL
    """,
    "it belongs to status updates or channels": """
        ContextInfo: statusAttributionType statusSourceType statusAttributions isGroupStatus
            questionReplyQuotedMessage statusAudienceMetadata posterStatusID
        ImageMessage: interactiveAnnotations annotations
        VideoMessage: interactiveAnnotations annotations
    """,
    "only the phone can fetch or open it, and the line says so": """
        AIRichResponseMessage: unifiedResponse originalRecipientMetadata
        BCallMessage: sessionID mediaType masterKey
        BloksWidget: uuid data type
        ConditionalRevealMessage: encPayload encIV conditionalRevealMessageType revealKeyID
        HSMDateTime: unixEpoch
        InteractiveMessage: shopStorefrontMessage collectionMessage
        MessageHistoryBundle: mimetype fileSHA256 mediaKey fileEncSHA256 directPath mediaKeyTimestamp
            messageHistoryMetadata
        MessageHistoryNotice: messageHistoryMetadata botHistoryShareSyncMetadata
        PaymentInviteMessage: serviceType expiryTimestamp incentiveEligible referralID inviteType
        PlaceholderMessage: type
        ProductSection: products
        SendPaymentMessage: transactionData
        SplitPaymentUpdateMessage: splitID participantJID
    """,
    "it lets anyone join the group": """
        GroupInviteMessage: inviteCode
    """,
    "it names another chat, which may be hidden": """
        ContextInfo: groupSubject parentGroupJID
    """,
}


def _names(listing):
    for word in listing.split():
        if word.endswith(":"):
            owner = word[:-1]
        else:
            yield f"{owner}.{word}"


UNREAD = {name: reason for reason, listing in _BY_REASON.items() for name in _names(listing)}

# These pass between devices, or between a device and Meta's assistant, or change only how the phone looks.
UNREAD_PROTOCOL_TYPES = """
    EPHEMERAL_SYNC_RESPONSE HISTORY_SYNC_NOTIFICATION APP_STATE_SYNC_KEY_SHARE APP_STATE_SYNC_KEY_REQUEST
    MSG_FANOUT_BACKFILL_REQUEST INITIAL_SECURITY_NOTIFICATION_SETTING_SYNC APP_STATE_FATAL_EXCEPTION_NOTIFICATION
    PEER_DATA_OPERATION_REQUEST_MESSAGE PEER_DATA_OPERATION_REQUEST_RESPONSE_MESSAGE REQUEST_WELCOME_MESSAGE
    BOT_FEEDBACK_MESSAGE MEDIA_NOTIFY_MESSAGE CLOUD_API_THREAD_CONTROL_NOTIFICATION LID_MIGRATION_MAPPING_SYNC
    REMINDER_MESSAGE BOT_MEMU_ONBOARDING_MESSAGE STOP_GENERATION_MESSAGE AI_PSI_METADATA AI_QUERY_FANOUT
    AI_MEDIA_COLLECTION_MESSAGE MESSAGE_UNSCHEDULE CHAT_THEME_SETTING AI_METADATA_OPERATION MARK_AS_VERIFIED_ACTION
    COEX_STATE_SYNC ACP2_SETTING SHARED_DEVICE_CONTACT_HASH_KEY_SHARE SHARED_DEVICE_CONTACT_HASH_KEY_REQUEST
"""
